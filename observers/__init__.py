"""Bus subscribers that export metrics and traces."""
