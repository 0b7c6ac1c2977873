"""Forges: the servers that hold a repository's issues and pull requests."""
