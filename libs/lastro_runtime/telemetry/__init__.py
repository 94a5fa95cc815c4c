"""Metrics, traces and application logs."""
