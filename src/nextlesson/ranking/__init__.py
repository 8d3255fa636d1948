"""From scores to lists: the one ranking path, and the default model that is built on it."""
