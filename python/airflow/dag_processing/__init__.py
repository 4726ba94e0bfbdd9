"""Loading DAG files from a user's own tests."""
