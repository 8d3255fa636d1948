"""Moodle, through the web service functions that it ships with."""
