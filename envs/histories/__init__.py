"""What makes and reads histories: the journal of Tables, and the written form."""
