"""What the payments log holds besides payments: each one's state, and how facts change it."""
