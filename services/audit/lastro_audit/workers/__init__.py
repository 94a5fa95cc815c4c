"""What runs unasked, on the leader: signing checkpoints, and verifying the logs."""
