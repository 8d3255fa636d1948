"""From learners to explained lists. `recommend` runs the stages, and each stage is a file."""
