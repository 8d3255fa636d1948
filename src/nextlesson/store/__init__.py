"""What the service keeps: events, the catalogue, learners, keys and models, in SQLite or PostgreSQL."""
