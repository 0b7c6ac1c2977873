"""Git, worktrees, checks and previews."""
