"""A run: its phase, its task graph, and each task's way from delegation to landing."""
