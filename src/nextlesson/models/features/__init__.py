"""Histories and item texts as the inputs that models read."""
