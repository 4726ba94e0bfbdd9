"""Errors of the standard operators and sensors."""

from airflow.exceptions import AirflowException


class AirflowExternalTaskSensorException(AirflowException):
    """The base of `ExternalTaskSensor`'s errors."""


class ExternalDagNotFoundError(AirflowExternalTaskSensorException):
    """There is no such DAG."""


class ExternalDagDeletedError(AirflowExternalTaskSensorException):
    """The DAG's file is gone."""


class ExternalTaskNotFoundError(AirflowExternalTaskSensorException):
    """The DAG has no such task."""


class ExternalTaskGroupNotFoundError(AirflowExternalTaskSensorException):
    """The DAG has no such group."""


class ExternalTaskFailedError(AirflowExternalTaskSensorException):
    """A watched task reached one of `failed_states`."""


class ExternalTaskGroupFailedError(AirflowExternalTaskSensorException):
    """A task of the watched group reached one of `failed_states`."""


class ExternalDagFailedError(AirflowExternalTaskSensorException):
    """The watched run reached one of `failed_states`."""


class DuplicateStateError(AirflowExternalTaskSensorException):
    """One state was given two meanings."""


class HITLTriggerEventError(Exception):
    """A question to a person ended with no answer."""


class HITLTimeoutError(HITLTriggerEventError):
    """Nobody answered in time, and there are no defaults."""


class HITLRejectException(AirflowException):
    """A person rejected a step that has `fail_on_reject`."""
