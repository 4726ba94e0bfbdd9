"""Runs a task's function in another Python."""
