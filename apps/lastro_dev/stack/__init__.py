"""The whole bank on one machine: real PostgreSQL and Valkey, and a process per service."""
