"""The gRPC server, and what every call passes through."""
