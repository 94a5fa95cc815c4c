"""The periodic jobs, which run on the leader."""
