"""The import paths of Airflow 1.10 and 2, and the names that providers have dropped.

`paths` is the table, `finder` is the import hook that reads it, and `restored` has the classes that
need more than a new address.
"""

from __future__ import annotations

import sys

from leeward import flavor
from leeward.compat import paths
from leeward.compat.finder import Finder
from leeward.compat.finder import submodule_getter as submodule_getter


def install() -> None:
    if not any(isinstance(finder, Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, Finder())
    for module in paths.ONLY_IN_AIRFLOW_3:
        flavor.declare(module, 3)
