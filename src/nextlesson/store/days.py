"""Apart from the rest of the store, so that reading the settings loads no heavy library."""

DAY = 86_400
