"""Operators that call a function in another Python. DAG files import them from `operators.python`."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from airflow.exceptions import AirflowException, AirflowSkipException
from airflow.providers.standard.operators.python import PythonOperator
from airflow.providers.standard.utils.arguments import as_list, exit_codes, renamed
from airflow.sdk.bases.branch import BaseBranchOperator
from airflow.sdk.bases.decorator import determine_kwargs
from airflow.sdk.definitions.variable import Variable
from leeward.virtualenv import call, environments
from leeward.virtualenv.call import SERIALIZERS as _SERIALIZERS

if TYPE_CHECKING:
    from airflow.sdk import Context

# Changing either Variable makes every environment anew. The first is Airflow 2's name.
_CACHE_KEY_VARIABLES = ("PythonVirtualenvOperator.cache_key", "python_virtualenv_operator_cache_key")


def is_venv_installed() -> bool:
    return True


class _BasePythonVirtualenvOperator(PythonOperator):
    """Only the function's own source travels, so it must import what it uses inside its body."""

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        serializer: str | None = None,
        string_args: Iterable[str] | None = None,
        expect_airflow: bool = True,
        skip_on_exit_code: int | Iterable[int] | None = None,
        env_vars: dict[str, str] | None = None,
        inherit_env: bool = True,
        **kwargs: Any,
    ) -> None:
        self.serializer = "dill" if renamed(kwargs, "use_dill", False) else serializer or "pickle"
        super().__init__(python_callable=python_callable, **kwargs)
        is_named_function = inspect.isfunction(python_callable) and python_callable.__name__ != "<lambda>"
        if not is_named_function or inspect.isgeneratorfunction(python_callable):
            raise ValueError(f"Task {self.task_id!r} runs in another Python, so it needs a plain `def` function.")
        if self.serializer not in _SERIALIZERS:
            raise AirflowException(f"serializer must be one of {', '.join(_SERIALIZERS)}, not {serializer!r}.")
        self.string_args = list(string_args or ())
        self.expect_airflow = expect_airflow
        self.skip_on_exit_code = exit_codes(skip_on_exit_code)
        self.env_vars = env_vars
        self.inherit_env = inherit_env

    def determine_kwargs(self, context: Mapping[str, Any]) -> Mapping[str, Any]:
        wanted = determine_kwargs(self.python_callable, self.op_args, context)
        self._from_context = call.portable_context({key: wanted[key] for key in wanted if key not in self.op_kwargs})
        return determine_kwargs(self.python_callable, self.op_args, self.op_kwargs)

    def call_in(self, python: str, import_paths: Sequence[str]) -> Any:
        ending = call.run(
            python,
            self.python_callable,
            call.Arguments(list(self.op_args), dict(self.op_kwargs), dict(self._from_context), self.string_args),
            serializer=self.serializer,
            env={**(os.environ if self.inherit_env else {}), **(self.env_vars or {})},
            import_paths=import_paths,
        )
        if ending.exit_code in self.skip_on_exit_code:
            raise AirflowSkipException(f"The function ended with exit code {ending.exit_code}, which means skip.")
        if ending.exit_code != 0:
            raise AirflowException(f"The function ended with exit code {ending.exit_code}. {ending.error}".strip())
        return ending.result


class PythonVirtualenvOperator(_BasePythonVirtualenvOperator):
    """Calls the function in an environment that has `requirements`, made once and then kept."""

    template_fields: Sequence[str] = (
        *PythonOperator.template_fields,
        "requirements",
        "index_urls",
        "index_urls_from_connection_ids",
        "venv_cache_path",
    )
    template_ext: Sequence[str] = (".txt",)

    def __init__(
        self,
        *,
        requirements: str | Iterable[str] | None = None,
        python_version: str | None = None,
        system_site_packages: bool = True,
        pip_install_options: list[str] | None = None,
        index_urls: str | Iterable[str] | None = None,
        index_urls_from_connection_ids: str | Iterable[str] | None = None,
        venv_cache_path: str | os.PathLike[str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.requirements = as_list(requirements)
        self.python_version = python_version
        self.system_site_packages = system_site_packages
        self.pip_install_options = pip_install_options
        self.index_urls = None if index_urls is None else as_list(index_urls)
        self.index_urls_from_connection_ids = as_list(index_urls_from_connection_ids)
        self.venv_cache_path = venv_cache_path

    @classmethod
    def foreseen_packages(cls, arguments: Mapping[str, Any], dag: Any) -> list[str] | None:
        """What the task will install, if that is known before it runs, so that a deploy can ship it."""
        if any(arguments.get(name) for name in ("pip_install_options", "index_urls", "index_urls_from_connection_ids")):
            return None
        requirements = []
        for entry in as_list(arguments.get("requirements")):
            if isinstance(entry, str) and entry.endswith(cls.template_ext[0]):
                templates = dag.get_template_env()
                try:
                    entry = templates.loader.get_source(templates, entry)[0]
                except LookupError:
                    return None
            if not isinstance(entry, str) or "{{" in entry or "{%" in entry:
                return None
            requirements.append(entry)
        serializer = arguments.get("serializer") or "pickle"
        if serializer != "pickle" and not arguments.get("system_site_packages", True):
            requirements.append(serializer)
        return environments.Recipe("", requirements, [], None, []).packages()

    def execute_callable(self) -> Any:
        version = None if self.python_version is None else str(self.python_version)
        is_this_python = version is None or f"{sys.version.split()[0]}.".startswith(f"{version}.")
        # The project's compiled packages fit only its own version of Python.
        sees_project_packages = self.system_site_packages and is_this_python
        requirements = sorted(map(str, self.requirements))
        if sees_project_packages and not requirements:
            return self.call_in(sys.executable, sys.path)
        if self.serializer != "pickle" and not sees_project_packages:
            requirements.append(self.serializer)
        recipe = environments.Recipe(
            python=sys.executable if is_this_python else str(version),
            requirements=requirements,
            options=self.pip_install_options or [],
            index_urls=self._index_urls(),
            cache_key=[str(Variable.get(name, "")) for name in _CACHE_KEY_VARIABLES],
        )
        python = environments.interpreter(recipe, self.venv_cache_path)
        paths = sys.path if sees_project_packages else call.project_paths(with_airflow=recipe.names_airflow())
        return self.call_in(python, paths)

    def _index_urls(self) -> list[str] | None:
        if not self.index_urls_from_connection_ids:
            return self.index_urls
        from airflow.providers.standard.hooks.package_index import PackageIndexHook

        stored = [PackageIndexHook(name).get_connection_url() for name in self.index_urls_from_connection_ids]
        return [*(self.index_urls or ()), *stored]


class ExternalPythonOperator(_BasePythonVirtualenvOperator):
    """Calls the function in the interpreter at the path `python`."""

    template_fields: Sequence[str] = (*PythonOperator.template_fields, "python")

    def __init__(self, *, python: str, expect_pendulum: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not python:
            raise ValueError(f"Task {self.task_id!r} needs python=, the path of an interpreter.")
        self.python = python
        self.expect_pendulum = expect_pendulum

    def execute_callable(self) -> Any:
        python = os.fspath(self.python)
        if not (os.path.isabs(python) and os.path.isfile(python)):
            raise ValueError(f"python= must be the absolute path of an interpreter, and {python!r} is not.")
        return self.call_in(python, sys.path if python == sys.executable else call.project_paths(self.expect_airflow))


class BranchPythonVirtualenvOperator(BaseBranchOperator, PythonVirtualenvOperator):
    def choose_branch(self, context: Context) -> Any:
        return PythonVirtualenvOperator.execute(self, context)


class BranchExternalPythonOperator(BaseBranchOperator, ExternalPythonOperator):
    def choose_branch(self, context: Context) -> Any:
        return ExternalPythonOperator.execute(self, context)
