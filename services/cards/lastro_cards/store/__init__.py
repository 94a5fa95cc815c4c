"""The tables that index the log, and the queries that use them."""
