"""Bringing the store into line with a connected platform."""
