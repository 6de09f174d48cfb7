"""What starts work with nobody typing: the Action, git hooks, the watcher and the chat."""
