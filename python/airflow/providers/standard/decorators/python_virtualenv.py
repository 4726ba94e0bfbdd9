"""`@task.virtualenv`, `@task.external_python` and their branching forms."""

from airflow.providers.standard.decorators.python import _PythonDecoratedOperator, decorator_of
from airflow.providers.standard.operators.virtualenv import (
    BranchExternalPythonOperator,
    BranchPythonVirtualenvOperator,
    ExternalPythonOperator,
    PythonVirtualenvOperator,
)


class _PythonVirtualenvDecoratedOperator(_PythonDecoratedOperator, PythonVirtualenvOperator):
    template_fields = PythonVirtualenvOperator.template_fields
    custom_operator_name = "@task.virtualenv"


class _BranchPythonVirtualenvDecoratedOperator(_PythonDecoratedOperator, BranchPythonVirtualenvOperator):
    template_fields = PythonVirtualenvOperator.template_fields
    custom_operator_name = "@task.branch_virtualenv"


class _PythonExternalDecoratedOperator(_PythonDecoratedOperator, ExternalPythonOperator):
    template_fields = ExternalPythonOperator.template_fields
    custom_operator_name = "@task.external_python"


class _BranchExternalPythonDecoratedOperator(_PythonDecoratedOperator, BranchExternalPythonOperator):
    template_fields = ExternalPythonOperator.template_fields
    custom_operator_name = "@task.branch_external_python"


virtualenv_task = decorator_of(_PythonVirtualenvDecoratedOperator)
branch_virtualenv_task = decorator_of(_BranchPythonVirtualenvDecoratedOperator)
external_python_task = decorator_of(_PythonExternalDecoratedOperator)
branch_external_python_task = decorator_of(_BranchExternalPythonDecoratedOperator)
