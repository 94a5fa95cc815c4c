"""One module per benchmark, each with a `run(rig)` and perhaps an `ENV` for its stack."""
