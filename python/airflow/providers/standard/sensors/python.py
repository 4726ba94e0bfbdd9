from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk.bases.decorator import determine_kwargs
from airflow.sdk.bases.sensor import BaseSensorOperator, PokeReturnValue
from airflow.sdk.definitions.context import context_merge

if TYPE_CHECKING:
    from airflow.sdk import Context


class PythonSensor(BaseSensorOperator):
    """Waits until a function returns something true."""

    template_fields: Sequence[str] = ("templates_dict", "op_args", "op_kwargs")
    shallow_copy_attrs: Sequence[str] = ("python_callable",)

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Collection[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        templates_dict: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.python_callable = python_callable
        self.op_args = op_args or []
        self.op_kwargs = op_kwargs or {}
        self.templates_dict = templates_dict

    def poke(self, context: Context) -> PokeReturnValue:
        context_merge(context, self.op_kwargs, templates_dict=self.templates_dict)
        answer = self.python_callable(*self.op_args, **determine_kwargs(self.python_callable, self.op_args, context))
        return answer if isinstance(answer, PokeReturnValue) else PokeReturnValue(bool(answer))
