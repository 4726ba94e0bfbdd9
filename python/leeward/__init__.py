"""Leeward's Python side: it captures DAGs and calls the user's code, and leaves every decision to the engine."""
