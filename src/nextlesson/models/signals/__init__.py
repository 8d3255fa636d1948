"""Count-based scorers, which also generate candidates and features for `auto`."""
