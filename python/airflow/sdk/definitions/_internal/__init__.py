"""The parts that definitions share. Providers import some of them by these paths."""
