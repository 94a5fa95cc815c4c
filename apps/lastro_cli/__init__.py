"""The `lastro` command, for operators. Internal."""
