"""What the installed providers offer, found through their entry points."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from leeward.lazy import import_name

_STANDARD_HOOKS = {
    "fs": "airflow.providers.standard.hooks.filesystem.FSHook",
    "package_index": "airflow.providers.standard.hooks.package_index.PackageIndexHook",
}
_STANDARD_DECORATORS = {
    "python": "python.python_task",
    "branch": "python.branch_task",
    "short_circuit": "python.short_circuit_task",
    "bash": "bash.bash_task",
    "sensor": "sensor.sensor_task",
    "virtualenv": "python_virtualenv.virtualenv_task",
    "branch_virtualenv": "python_virtualenv.branch_virtualenv_task",
    "external_python": "python_virtualenv.external_python_task",
    "branch_external_python": "python_virtualenv.branch_external_python_task",
    "stub": "python.stub",
}


class ProviderInfo(NamedTuple):
    version: str
    data: dict[str, Any]


class HookInfo(NamedTuple):
    hook_class_name: str
    package_name: str
    connection_type: str

    @property
    def connection_id_attribute_name(self) -> str:
        return str(import_name(self.hook_class_name).conn_name_attr)

    @property
    def hook_name(self) -> str:
        return str(import_name(self.hook_class_name).hook_name)


class DialectInfo(NamedTuple):
    name: str
    dialect_class_name: str
    provider_name: str


class _Decorators:
    """The `@task.NAME` decorators. Only for a name that is not standard are the installed providers read."""

    def get(self, name: str) -> Callable[..., Any] | None:
        if name in _STANDARD_DECORATORS:
            paths = [f"airflow.providers.standard.decorators.{_STANDARD_DECORATORS[name]}"]
        else:
            listed = ProvidersManager()._listed("task-decorators")
            paths = [item["class-name"] for _, item in listed if item["name"] == name]
        return import_name(paths[0]) if paths else None


def entry_points(group: str) -> Iterator[tuple[Any, Any]]:
    """Each entry point of a group, with its distribution."""
    from importlib.metadata import distributions

    for distribution in distributions():
        yield from ((point, distribution) for point in distribution.entry_points if point.group == group)


class ProvidersManager:
    """There is one in a process."""

    _instance: ClassVar[ProvidersManager | None] = None
    taskflow_decorators = _Decorators()

    def __new__(cls) -> ProvidersManager:
        if ProvidersManager._instance is None:
            ProvidersManager._instance = super().__new__(cls)
        return ProvidersManager._instance

    @cached_property
    def providers(self) -> dict[str, ProviderInfo]:
        """By the name of the package."""
        found = ((point.load()(), wheel.version) for point, wheel in entry_points("apache_airflow_provider"))
        return {data["package-name"]: ProviderInfo(version, data) for data, version in found}

    def _listed(self, section: str) -> Iterator[tuple[str, Any]]:
        for package, provider in self.providers.items():
            yield from ((package, item) for item in provider.data.get(section) or ())

    @cached_property
    def hooks(self) -> dict[str, HookInfo]:
        """By the type of Connection."""
        hooks = {kind: HookInfo(path, "leeward", kind) for kind, path in _STANDARD_HOOKS.items()}
        for package, item in self._listed("connection-types"):
            if "hook-class-name" in item:
                hooks[item["connection-type"]] = HookInfo(item["hook-class-name"], package, item["connection-type"])
        return hooks

    @cached_property
    def dialects(self) -> dict[str, DialectInfo]:
        return {
            item["dialect-type"]: DialectInfo(item["dialect-type"], item["dialect-class-name"], package)
            for package, item in self._listed("dialects")
        }

    @cached_property
    def filesystem_module_names(self) -> list[str]:
        return [name for _, name in self._listed("filesystems")]

    @cached_property
    def config_defaults(self) -> dict[tuple[str, str], str | None]:
        return {
            (section, key): option.get("default")
            for provider in self.providers.values()
            for section, content in (provider.data.get("config") or {}).items()
            for key, option in content["options"].items()
        }


ProvidersManagerTaskRuntime = ProvidersManager
