"""LTI 1.3, on the tool's side."""
