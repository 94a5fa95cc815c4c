"""A service's log: how facts are decided, appended, cached and read."""
