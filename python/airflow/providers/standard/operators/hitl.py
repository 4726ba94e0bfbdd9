"""Steps that wait, at no cost, for a person's answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NoReturn
from urllib.parse import urlencode

from airflow.providers.standard.exceptions import HITLRejectException, HITLTimeoutError
from airflow.providers.standard.utils.arguments import as_list
from airflow.providers.standard.utils.waiting import now
from airflow.sdk import timezone
from airflow.sdk.bases.branch import BranchMixIn
from airflow.sdk.bases.operator import BaseOperator
from airflow.sdk.bases.skipmixin import SkipMixin
from airflow.sdk.definitions.param import ParamsDict
from leeward import control
from leeward.capture.params import compile_params
from leeward.unsupported import Unsupported

if TYPE_CHECKING:
    from airflow.sdk import Context

Notifier = Callable[[Any], None]


def request_input(**arguments: Any) -> NoReturn:
    raise Unsupported("request_input, a feature of Airflow 3.4", "Ask in a task of its own, with HITLOperator.")


class HITLOperator(BaseOperator):
    """Asks a person to choose among `options` and fill in `params`. Its result is the answer."""

    template_fields: Sequence[str] = ("subject", "body")

    def __init__(
        self,
        *,
        subject: str,
        options: list[str],
        body: str | None = None,
        defaults: str | list[str] | None = None,
        multiple: bool = False,
        notifiers: Notifier | Sequence[Notifier] | None = None,
        assigned_users: Mapping[str, str] | list[Mapping[str, str]] | None = None,
        response_timeout: timedelta | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if response_timeout is None:
            response_timeout, self.execution_timeout = self.execution_timeout, None
        self.response_timeout = response_timeout
        self.subject = subject
        self.body = body
        self.options = options
        self.defaults = None if defaults is None else as_list(defaults)
        self.multiple = multiple
        self.notifiers = [notifiers] if callable(notifiers) else list(notifiers or ())
        self.assigned_users = [assigned_users] if isinstance(assigned_users, Mapping) else assigned_users
        # The person fills in the task's own params, not the DAG's.
        self._form = ParamsDict(self._task_params)
        if not options:
            raise ValueError(f"Task {self.task_id!r} needs at least one option.")
        if "_options" in self._form:
            raise ValueError(f"Task {self.task_id!r}: a param cannot be named '_options'.")
        self._check_choice("defaults", self.defaults or [])

    def _check_choice(self, name: str, chosen: Sequence[str]) -> None:
        if unknown := set(chosen).difference(self.options):
            raise ValueError(
                f"Task {self.task_id!r}: {name} has {sorted(unknown)}, but the options are {self.options}."
            )
        if len(chosen) > 1 and not self.multiple:
            raise ValueError(f"Task {self.task_id!r}: {name} has several options, which needs multiple=True.")

    def execute(self, context: Context) -> Any:
        question = {
            "subject": str(self.subject),
            "body": None if self.body is None else str(self.body),
            "options": list(self.options),
            "defaults": self.defaults,
            "multiple": self.multiple,
            "params": compile_params(self._form),
            "users": [user.get("name") or user["id"] for user in self.assigned_users or ()],
        }
        for notify in self.notifiers:
            notify(context)
        self.log.info("Waiting for a person to answer: %s", self.subject)
        timeout_at = now() + self.response_timeout if self.response_timeout else None
        raise control.Wait({"approval": question}, "take_answer", timeout_at=timeout_at)

    def take_answer(self, context: Context, event: Any) -> Any:
        if event != "timed_out":
            answer = event["answered"]
        elif self.defaults:
            self.log.info("Nobody answered in time, so the defaults hold.")
            answer = {"chosen_options": self.defaults, "responded_at": now().isoformat()}
        else:
            raise HITLTimeoutError(f"Nobody answered within {self.response_timeout}, and there are no defaults.")
        user = answer.get("responded_by")
        payload = {
            "chosen_options": answer["chosen_options"],
            "params_input": answer.get("params_input") or {},
            "responded_at": timezone.parse(answer["responded_at"]),
            "responded_by_user": {"id": user, "name": user} if isinstance(user, str) else user,
            "timedout": event == "timed_out",
        }
        return self.execute_complete(context, payload)

    def execute_complete(self, context: Context, event: dict[str, Any]) -> Any:
        self._check_choice("the answer", event["chosen_options"])
        return {
            "chosen_options": event["chosen_options"],
            "params_input": self._form.validate(event["params_input"]),
            "responded_at": event["responded_at"],
            "responded_by_user": event["responded_by_user"],
        }

    def generate_link_to_ui(
        self,
        *,
        task_instance: Any,
        base_url: str | None = None,
        options: str | list[str] | None = None,
        params_input: dict[str, Any] | None = None,
    ) -> str:
        """The page where the question is answered."""
        from airflow.utils.helpers import build_airflow_dagrun_url

        self._check_choice("options", as_list(options))
        run = build_airflow_dagrun_url(task_instance.dag_id, task_instance.run_id, base_url)
        query = {"_options": as_list(options), **(params_input or {}), "map_index": task_instance.map_index}
        return f"{run}/tasks/{task_instance.task_id}?{urlencode(query, doseq=True)}"

    @staticmethod
    def generate_link_to_ui_from_context(*, context: Context, **arguments: Any) -> str:
        task = context["task"]
        if not isinstance(task, HITLOperator):
            raise ValueError(f"Task {task.task_id!r} asks nobody a question, so there is no page to link to.")
        return task.generate_link_to_ui(task_instance=context["task_instance"], **arguments)


class ApprovalOperator(HITLOperator, SkipMixin):
    """Goes on if a person approves. A rejection skips what is downstream, or fails with `fail_on_reject`."""

    APPROVE = "Approve"
    REJECT = "Reject"

    def __init__(
        self, *, ignore_downstream_trigger_rules: bool = False, fail_on_reject: bool = False, **kwargs: Any
    ) -> None:
        if "options" in kwargs or "multiple" in kwargs:
            raise ValueError("ApprovalOperator has its own two options. For others, use HITLOperator.")
        super().__init__(options=[self.APPROVE, self.REJECT], **kwargs)
        self.ignore_downstream_trigger_rules = ignore_downstream_trigger_rules
        self.fail_on_reject = fail_on_reject

    def execute_complete(self, context: Context, event: dict[str, Any]) -> Any:
        answer = super().execute_complete(context, event)
        if answer["chosen_options"] != [self.APPROVE]:
            if self.fail_on_reject:
                raise HITLRejectException("The step was rejected.")
            self.log.info("The step was rejected, so downstream tasks are skipped.")
            control.steer("skip_all" if self.ignore_downstream_trigger_rules else "skip_direct")
        return answer


class HITLBranchOperator(HITLOperator, BranchMixIn):
    """Follows the tasks that a person chooses. `options_mapping` turns options into task ids."""

    def __init__(self, *, options_mapping: dict[str, str] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.options_mapping = options_mapping or {}
        for option, task_id in self.options_mapping.items():
            if option not in self.options or not isinstance(task_id, str):
                raise ValueError(f"options_mapping must take options to task ids, not {option!r} to {task_id!r}.")

    def execute_complete(self, context: Context, event: dict[str, Any]) -> Any:
        chosen = super().execute_complete(context, event)["chosen_options"]
        return self.do_branch(context, [self.options_mapping.get(option, option) for option in chosen])


class HITLEntryOperator(HITLOperator):
    """Asks a person to fill in `params`."""

    OK = "OK"

    def __init__(self, **kwargs: Any) -> None:
        if "options" not in kwargs:
            kwargs = {"options": [self.OK], "defaults": [self.OK], **kwargs}
        super().__init__(**kwargs)
