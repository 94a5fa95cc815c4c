"""The RPCs of Pix."""
