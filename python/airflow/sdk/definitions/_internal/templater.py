"""Renders the `template_fields` of operators and notifiers."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable
from typing import Any

from airflow.sdk.definitions._internal.mixins import ResolveMixin, nested_fields
from leeward import control, plain_templates


class LiteralValue(ResolveMixin):
    """A value that is not rendered."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def resolve(self, context: Any) -> Any:
        return self.value


class Templater:
    template_fields: Collection[str] = ()
    template_ext: Collection[str] = ()
    render_template_as_native_obj: bool | None = None
    # The ids of mapped arguments that came from XComs, and so are data and not templates.
    _unrendered: frozenset[int] = frozenset()

    def _template_dag(self) -> Any:
        return getattr(self, "_dag", None)

    def _renders_natively(self, dag: Any) -> bool:
        own = self.render_template_as_native_obj
        return bool(dag and dag.render_template_as_native_obj) if own is None else own

    def get_template_env(self, dag: Any = None) -> Any:
        from leeward.turn.jinja import environment_for

        dag = dag or self._template_dag()
        return environment_for(dag, self._renders_natively(dag))

    def prepare_template(self) -> None:
        """Called once template files have been read, and before they are rendered."""

    def _names_file(self, value: Any) -> bool:
        endings = self.template_ext
        return isinstance(value, str) and value.endswith(endings if isinstance(endings, str) else (*endings,))

    def _needs_settings(self, text: str) -> bool:
        """Whether the DAG's settings for Jinja, or its folders, bear on the text."""
        dag = self._template_dag()
        if (dag and dag.jinja_environment_kwargs) or self._renders_natively(dag):
            return True
        return bool(self.template_ext) and self._names_file(text)

    def _may_have_own_jinja(self) -> bool:
        """Code that has asked for the environment, or makes its own, may have changed it."""
        dag = self._template_dag()
        return bool(dag and dag._environments) or type(self).get_template_env is not Templater.get_template_env

    def resolve_template_files(self) -> None:
        """Replaces the names of template files with their text."""
        for name in self.template_fields if self.template_ext else ():
            value = getattr(self, name, None)
            if id(value) in self._unrendered:
                continue
            if self._names_file(value):
                setattr(self, name, self._read_template(value))
            elif isinstance(value, list) and any(map(self._names_file, value)):
                setattr(self, name, [self._read_template(item) for item in value])
        self.prepare_template()

    def _read_template(self, name: Any) -> Any:
        from leeward.turn.jinja import source_of

        return source_of(self.get_template_env(), name) if self._names_file(name) else name

    def _do_render_template_fields(
        self, parent: Any, template_fields: Iterable[str], context: Any, jinja_env: Any, seen_oids: set[int]
    ) -> None:
        for name in template_fields:
            try:
                value = getattr(parent, name)
            except AttributeError:
                owner = type(parent).__name__
                raise AttributeError(f"{owner} lists {name!r} in template_fields, but has no such attribute") from None
            if value is None:
                continue
            if callable(value) and _takes_context_and_environment(value):
                rendered = value(context=context, jinja_env=jinja_env or self.get_template_env())
            else:
                try:
                    rendered = self.render_template(value, context, jinja_env, seen_oids)
                except Exception as error:
                    if type(error).__module__.startswith("jinja2"):
                        error.args = (f"{error} (in the template field {name!r})",)
                    raise
            if rendered is not value:
                setattr(parent, name, rendered)

    def render_template(
        self, content: Any, context: Any, jinja_env: Any = None, seen_oids: set[int] | None = None
    ) -> Any:
        """`seen_oids` holds the ids of values that must be left as they are."""
        seen = set() if seen_oids is None else seen_oids
        if id(content) in seen:
            return content
        if isinstance(content, plain_templates.Verbatim):
            return str.__str__(content)
        if isinstance(content, str):
            return self._render_text(content, context, jinja_env)
        if isinstance(content, ResolveMixin):
            return content.resolve(context)
        if isinstance(content, dict):
            return {key: self.render_template(item, context, jinja_env, seen) for key, item in content.items()}
        if isinstance(content, (list, tuple, set)):
            items = [self.render_template(item, context, jinja_env, seen) for item in content]
            if isinstance(content, tuple):
                return content._make(items) if hasattr(content, "_make") else tuple(items)
            return set(items) if isinstance(content, set) else items
        if control.current and control.current.shares_process and nested_fields(content):
            # The next task in this process must find the templates still there.
            seen.add(id(content))
            original, content = content, copy.copy(content)
            self._render_nested_template_fields(content, context, jinja_env, seen)
            seen.discard(id(original))
        else:
            self._render_nested_template_fields(content, context, jinja_env, seen)
        return content

    def _render_nested_template_fields(self, value: Any, context: Any, jinja_env: Any, seen_oids: set[int]) -> None:
        fields = nested_fields(value)
        if fields and id(value) not in seen_oids:
            seen_oids.add(id(value))
            self._do_render_template_fields(value, fields, context, jinja_env, seen_oids)

    def _render_text(self, text: str, context: Any, environment: Any) -> Any:
        if environment is None and not self._needs_settings(text):
            if not plain_templates.has_template(text):
                # All that Jinja does to plain text.
                return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")
            if not self._may_have_own_jinja() and (rendered := plain_templates.render(text, context)) is not None:
                return rendered
        from leeward.turn import jinja

        environment = environment or self.get_template_env()
        source = jinja.source_of(environment, text) if self._names_file(text) else text
        return jinja.render(environment, source, context)


def _takes_context_and_environment(function: Any) -> bool:
    from leeward.signatures import parameters_of

    try:
        parameters = parameters_of(function)
    except (TypeError, ValueError):
        return False
    return {"context", "jinja_env"} <= parameters.keywords or (parameters.takes_any and not parameters.positional)
