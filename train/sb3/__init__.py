"""What Stable-Baselines3 and its callbacks expect."""
