"""Confines what agents run or wrote, so that it can change only its worktree. See docs/sandbox.md."""
