"""Verification: the long job that checks every log, nightly and on request."""
