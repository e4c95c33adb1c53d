"""A person at the table: one match logic, shown in a terminal or a browser. Its interface is `chupate play`."""
