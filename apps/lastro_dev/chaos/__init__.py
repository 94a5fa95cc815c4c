"""`lastro chaos`: a seeded storm of calls and faults, and a check of every cent afterwards."""
