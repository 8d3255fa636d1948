"""Pages for people: the administrator's console, and the learner's page with its two ways in."""
