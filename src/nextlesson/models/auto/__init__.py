"""The default model: a network and counting signals propose candidates, and a small ranker orders them."""
