"""Fetching from a platform's own services."""
