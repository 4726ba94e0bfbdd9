"""Params: values with defaults and schemas, which a run's `conf` can replace."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from airflow.exceptions import ParamValidationError
from airflow.sdk.definitions._internal.mixins import ResolveMixin
from airflow.sdk.definitions._internal.types import NOTSET


class Param:
    def __init__(
        self, default: Any = NOTSET, description: str | None = None, source: str | None = None, **kwargs: Any
    ) -> None:
        self.value = default
        self.description = description
        self.source = source
        self.schema: dict[str, Any] = kwargs.pop("schema", None) or kwargs
        self._validator: Any = None

    @property
    def has_value(self) -> bool:
        return self.value is not NOTSET and self.value is not None

    def validator(self) -> Any:
        if self._validator is None:
            import jsonschema

            kind = jsonschema.validators.validator_for(self.schema)
            self._validator = kind(self.schema, format_checker=jsonschema.FormatChecker())
        return self._validator

    def checked(self, value: Any = NOTSET) -> Any:
        """`value`, or else the default, if it fits the schema."""
        value = self.value if value is NOTSET else value
        if value is NOTSET:
            raise ParamValidationError("it has no default, and no value was given")
        problem = next(self.validator().iter_errors(value), None) if self.schema else None
        if problem is not None:
            raise ParamValidationError(problem.message)
        return value

    def resolve(self, value: Any = NOTSET, suppress_exception: bool = False) -> Any:
        try:
            self.value = self.checked(value)
        except ParamValidationError:
            if suppress_exception:
                return None
            raise
        return self.value

    def dump(self) -> dict[str, Any]:
        value = None if self.value is NOTSET else self.value
        return {"value": value, "description": self.description, "schema": self.schema}

    serialize = dump

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_validator": None}


class ParamsDict(MutableMapping[str, Any]):
    """Holds `Param`s, and gives their values."""

    def __init__(self, dict_obj: Mapping[str, Any] | None = None, suppress_exception: bool = False) -> None:
        if dict_obj is not None and not isinstance(dict_obj, Mapping):
            raise TypeError(f"params must be a dict, not a {type(dict_obj).__name__}")
        given = (dict_obj or {}).items()
        self._params = {name: value if isinstance(value, Param) else Param(value) for name, value in given}
        self.suppress_exception = suppress_exception

    def __getitem__(self, name: str) -> Any:
        return self._params[name].resolve(suppress_exception=self.suppress_exception)

    def __setitem__(self, name: str, value: Any) -> None:
        if not isinstance(value, Param):
            # The param may be shared with the DAG and its other tasks.
            param = copy.copy(self._params.get(name) or Param())
            param.value = value if self.suppress_exception else _checked(name, param, value)
            value = param
        self._params[name] = value

    def __delitem__(self, name: str) -> None:
        del self._params[name]

    def __contains__(self, name: object) -> bool:
        return name in self._params

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __len__(self) -> int:
        return len(self._params)

    def __eq__(self, other: object) -> bool:
        return self.dump() == (other.dump() if isinstance(other, ParamsDict) else other)

    def __repr__(self) -> str:
        return repr(self.dump())

    def get_param(self, name: str) -> Param:
        return self._params[name]

    def items(self) -> Any:
        """As in Airflow, this and `values` give the `Param`s themselves."""
        return self._params.items()

    def values(self) -> Any:
        return self._params.values()

    def update(self, other: Any = (), /, **more: Any) -> None:
        super().update(other._params if isinstance(other, ParamsDict) else other, **more)

    def copy(self) -> ParamsDict:
        return ParamsDict(self, self.suppress_exception)

    __copy__ = copy

    def dump(self) -> dict[str, Any]:
        return {name: param.resolve(suppress_exception=True) for name, param in self._params.items()}

    def validate(self, conf: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The values that a run with `conf` gets."""
        conf = conf or {}
        values = {name: _checked(name, param, conf.get(name, NOTSET)) for name, param in self._params.items()}
        return {**values, **conf}


def _checked(name: str, param: Param, value: Any) -> Any:
    try:
        return param.checked(value)
    except ParamValidationError as error:
        raise ParamValidationError(f"The param {name!r} is invalid: {error}") from None


class DagParam(ResolveMixin):
    """An argument of a `@dag` function, which stands for the param of that name."""

    def __init__(self, current_dag: Any, name: str, default: Any = NOTSET) -> None:
        if default is not NOTSET:
            current_dag.params[name] = default
        self._name = name

    def resolve(self, context: Any) -> Any:
        for values in (context["dag_run"].conf, context["params"]):
            if self._name in values:
                return values[self._name]
        raise ParamValidationError(f"The param {self._name!r} has no default, and the run's conf has no value")

    def __str__(self) -> str:
        return f"{{{{ params[{self._name!r}] }}}}"
