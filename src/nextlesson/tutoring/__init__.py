"""What a tutor adds to a ranking: rules, reasons, new courses and paths. None of it needs retraining."""
