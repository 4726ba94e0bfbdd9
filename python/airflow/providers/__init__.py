"""The standard provider is ours. The others are real wheels, found in the environment."""

import pkgutil

__path__ = pkgutil.extend_path(__path__, __name__)
