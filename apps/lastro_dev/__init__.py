"""What developers run: the local stack, the demo, traffic, benchmarks, chaos and the drill."""
