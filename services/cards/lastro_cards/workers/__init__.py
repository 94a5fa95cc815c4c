"""What cards does when time passes."""
