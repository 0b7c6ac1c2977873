"""The commands: thin, over the client."""
