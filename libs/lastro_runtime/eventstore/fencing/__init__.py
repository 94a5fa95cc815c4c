"""How a log finds out that a restore has left it short, and stops taking writes."""
