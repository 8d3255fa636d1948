"""Storing the events that arrive over HTTP."""
