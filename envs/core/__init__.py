"""The compiled game: cards, state, the rules, deductions and the observation. None of it is public."""
