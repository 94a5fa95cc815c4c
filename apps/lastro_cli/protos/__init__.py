"""The contracts as .proto files, with all that they import, for callers in other languages."""
