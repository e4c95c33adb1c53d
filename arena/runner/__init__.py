"""Playing an evaluation's games: the deals, where they are played, and resuming."""
