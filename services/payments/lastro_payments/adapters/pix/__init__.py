"""The central bank's systems, and the bank's own fraud check."""
