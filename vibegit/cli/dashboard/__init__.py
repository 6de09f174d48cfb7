"""The dashboard, `vibe ui`. It only renders: a task is changed through a `Command`."""
