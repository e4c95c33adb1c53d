"""The shipped weights, each beside the settings file that trained it."""
