"""Links from a task to the outside service that ran it."""

from typing import Any


class BaseOperatorLink:
    name: Any
    operators: Any = ()

    @property
    def xcom_key(self) -> str:
        return f"_link_{type(self).__name__}"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        raise NotImplementedError
