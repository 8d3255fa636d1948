"""Hiding part of a log, and measuring how well each model finds it."""
