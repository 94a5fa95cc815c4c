"""Which replica does which work, and when."""
