"""From scores to lists: the one ranking path, the default model that is built on it, and the Recommender."""
