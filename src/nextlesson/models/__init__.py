"""One scorer per file, all under `contract.Scorer`. `ranking.registry` gives each its name."""
