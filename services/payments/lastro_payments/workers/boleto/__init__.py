"""The background work of boleto."""
