"""The backlog's decisions."""
