"""The rules that only boleto has."""
