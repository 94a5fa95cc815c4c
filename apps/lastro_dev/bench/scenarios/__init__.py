"""One module per benchmark, each with a `run(options)` that returns its report."""
