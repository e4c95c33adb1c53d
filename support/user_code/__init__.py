"""Loading and calling a user's own functions and classes."""
