"""`lastro sandbox traffic`: invented customers who keep a local stack busy."""
