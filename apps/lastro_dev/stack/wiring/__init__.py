"""One module per process of the stack, each with a `wire(plan)`."""
