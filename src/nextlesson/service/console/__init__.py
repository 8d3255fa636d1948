"""The administrator's console, one file per section."""
