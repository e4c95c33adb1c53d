"""What makes and reads histories: the journal of Tables, positions, and the written form."""
