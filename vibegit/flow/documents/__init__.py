"""What agents answer, and the documents that are stored of it."""
