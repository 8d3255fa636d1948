"""What the console and the learner's page share: templates, assets and signed tokens."""
