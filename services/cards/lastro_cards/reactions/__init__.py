"""What cards does about facts: those of accounts, and its own."""
