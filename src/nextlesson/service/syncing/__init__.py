"""Syncs with the connected platform, on its schedule."""
