"""Schedules. The built-in ones only describe themselves: the engine evaluates them."""
