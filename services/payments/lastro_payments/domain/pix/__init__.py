"""The rules that only Pix has."""
