"""The work that nobody asks for: inquiring, reading the Conta PI, and reviewing."""
