"""Runs a project's checks in a worktree, and says what their results mean."""
