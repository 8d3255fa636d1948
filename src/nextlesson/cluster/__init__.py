"""Training and ranking on a Ray cluster. The model's own code runs on each share of the learners."""
