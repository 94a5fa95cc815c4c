"""The RPCs of boleto."""
