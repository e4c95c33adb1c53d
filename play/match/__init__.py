"""A match between people and bots, whatever shows it."""
