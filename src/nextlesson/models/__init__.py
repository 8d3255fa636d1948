"""One scorer per file, all subclasses of `base.Scorer`. `registry` gives each its name."""
