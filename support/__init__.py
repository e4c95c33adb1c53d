"""What knows nothing of the game: input checks, files, jobs and tools for compiled code. None of it is public."""
