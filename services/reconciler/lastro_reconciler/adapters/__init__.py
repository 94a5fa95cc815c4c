"""What the reconciler calls: the central bank's file server, and the other services."""
