"""The built-in agents that need no network."""
