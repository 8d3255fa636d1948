"""A module of its own, so that reading the settings loads no heavy library."""

DAY = 86_400
