"""Storage: the log's shards, the projections in a database of their own, and their recovery."""
