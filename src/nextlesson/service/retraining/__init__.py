"""When to train, the training process, and the check before a model goes live."""
