"""Fitting a model, warm starts, validation, and updates that need no refit."""
