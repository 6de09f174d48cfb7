"""What can be done to a task, whoever asks."""
