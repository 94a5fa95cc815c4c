"""The boleto clearing house."""
