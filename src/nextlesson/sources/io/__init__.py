"""From bytes to tables and JSON records."""
