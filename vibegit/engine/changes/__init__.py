"""What may be committed of the files that an agent left in its worktree."""
