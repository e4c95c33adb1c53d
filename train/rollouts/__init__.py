"""Playing the tables, and the rows that come of it."""
