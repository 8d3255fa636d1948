"""The HTTP service: answers, receivers and retraining, around a store."""
