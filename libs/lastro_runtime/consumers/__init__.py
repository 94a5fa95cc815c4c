"""Following a log: the relay, the feed, and the two kinds of consumer."""
