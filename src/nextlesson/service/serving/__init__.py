"""The live model, and lists for the learners in the store."""
