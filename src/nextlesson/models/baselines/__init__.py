"""Popularity, neighbours, TF-IDF and matrix factorisation."""
