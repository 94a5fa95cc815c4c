"""The commands of `lastro` that run or drive a local stack. See `lastro_cli.main`."""
