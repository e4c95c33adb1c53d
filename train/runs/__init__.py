"""A run folder: starting, saving, resuming and reporting."""
