"""What a running task sees."""
