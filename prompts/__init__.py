"""Prompt templates and the role catalogue."""
