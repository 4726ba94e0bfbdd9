"""The classes that operators, sensors, hooks and notifiers extend."""
