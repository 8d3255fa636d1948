"""The Recommender and its file: ids and titles on the outside, arrays on the inside."""
