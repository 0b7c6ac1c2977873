"""One file for each agent program, over one process runner."""
