"""`lastro demo`: a story told from real calls to a throwaway stack."""
