"""Playing an evaluation's games. `duplicate` cuts them into tasks, `executor` runs those, and `player` plays one."""
