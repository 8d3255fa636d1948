"""Thin commands over the Python API. Heavy libraries are imported inside the commands that need them."""
