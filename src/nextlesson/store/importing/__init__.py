"""Imports: `preparing` reads the files, `running` stores them whole or not at all, and `undoing` takes them back."""
