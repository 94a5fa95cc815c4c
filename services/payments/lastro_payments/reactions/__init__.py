"""What payments does about other services' facts."""
