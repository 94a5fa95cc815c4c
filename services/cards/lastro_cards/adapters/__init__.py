"""The card network, and the vault.

A message goes from `gateway` to `router`, which swaps the card's number for its token. It is then
decided by `issuer`: in this replica or, through `forwarder`, in the one that owns the card.
"""
