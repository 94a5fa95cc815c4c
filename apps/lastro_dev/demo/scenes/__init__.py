"""One module per scene, each with an `ORDER` and a `play(stage)`."""
