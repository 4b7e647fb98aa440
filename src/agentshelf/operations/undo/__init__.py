"""Taking changes back, while keeping all that was done since."""
