"""Training and batch recommendation on a Ray cluster, with the learners split into shards."""
