"""Helpers that know nothing of the game: input checks, files, jobs and tools for compiled code. None is public."""
