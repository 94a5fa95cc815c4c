"""The background work of Pix."""
