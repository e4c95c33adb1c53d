"""What makes and reads histories: the journal of Tables, guessed games, positions, and the written form."""
