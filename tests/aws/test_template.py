"""What AWS requires of the templates, and no emulator enforces."""

import json
import re
import subprocess

import botocore.session
import pytest
import yaml
from botocore.validate import validate_parameters

from harness.emulator import tool
from harness.project import REPOSITORY


class TemplateLoader(yaml.SafeLoader):
    """Reads `!Ref X` as the text `X`, and `!If [...]` as its list."""


TemplateLoader.add_multi_constructor(
    "!", lambda loader, _, node: node.value if isinstance(node, yaml.ScalarNode) else loader.construct_sequence(node)
)


def load(path):
    return yaml.load((REPOSITORY / path).read_text(), TemplateLoader)


TEMPLATE = load("template.yaml")


def resources(kind, template=TEMPLATE):
    found = template["Resources"].items()
    return {name: each.get("Properties", {}) for name, each in found if each["Type"] == f"AWS::{kind}"}


FUNCTIONS = {name: TEMPLATE["Globals"]["Function"] | own for name, own in resources("Serverless::Function").items()}
QUEUES = resources("SQS::Queue")


def statements(role):
    """All that a role's own policies, and the template's managed ones, say."""
    role, managed = resources("IAM::Role")[role], resources("IAM::ManagedPolicy")
    attached = [managed[name] for name in role["ManagedPolicyArns"] if isinstance(name, str) and name in managed]
    found = [each for policy in role.get("Policies", []) + attached for each in policy["PolicyDocument"]["Statement"]]
    return [each[1] if isinstance(each, list) else each for each in found]


def mentions(role, effect, resource):
    return any(each["Effect"] == effect and resource in listed(each["Resource"]) for each in statements(role))


def listed(value):
    return value if isinstance(value, list) else [value]


@pytest.mark.aws
def test_cfn_lint_is_clean():
    templates = [REPOSITORY / "template.yaml", *REPOSITORY.glob("infra/*.yaml")]
    result = subprocess.run([tool("sam") / "cfn-lint", *templates], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_no_function_is_stopped_by_loop_detection_or_reserves_concurrency():
    image_worker = resources("Lambda::Function", load("infra/image-worker.yaml"))
    for function in (FUNCTIONS | {"Image": image_worker["Worker"]}).values():
        assert function["RecursiveLoop"] == "Allow"
        assert "ReservedConcurrentExecutions" not in function


def test_the_defaults_fit_a_new_account():
    defaults = {name: parameter["Default"] for name, parameter in TEMPLATE["Parameters"].items()}
    assert defaults["WorkerTimeout"] == 900
    assert "MaxValue" not in TEMPLATE["Parameters"]["WorkerTimeout"]
    assert max(defaults.get(function["MemorySize"], function["MemorySize"]) for function in FUNCTIONS.values()) <= 3008


@pytest.mark.parametrize("name", ["Worker", "LargeWorker"])
def test_a_worker_wraps_managed_python_and_is_not_retried(name):
    worker = FUNCTIONS[name]
    assert worker["Runtime"] == "python3.13"
    assert worker["Environment"]["Variables"]["AWS_LAMBDA_EXEC_WRAPPER"] == "/var/task/bootstrap"
    assert worker["EventInvokeConfig"] == {"MaximumRetryAttempts": 0, "MaximumEventAgeInSeconds": 60}


def test_each_queue_suits_its_mapping():
    dispatcher = FUNCTIONS["Dispatcher"]
    assert len(dispatcher["Events"]) == 3
    for event in dispatcher["Events"].values():
        mapping = event["Properties"]
        queue = QUEUES[mapping["Queue"].removesuffix(".Arn")]
        dead_letters = QUEUES[queue["RedrivePolicy"]["deadLetterTargetArn"].removesuffix(".Arn")]
        assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
        assert "MaximumBatchingWindowInSeconds" not in mapping
        assert queue["VisibilityTimeout"] >= 6 * dispatcher["Timeout"]
        assert queue["RedrivePolicy"]["maxReceiveCount"] >= 10
        assert dead_letters.get("FifoQueue") == queue.get("FifoQueue")


def test_events_are_high_throughput_fifo_and_timers_are_not_fifo():
    events = QUEUES["EventsQueue"]
    assert (events["DeduplicationScope"], events["FifoThroughputLimit"]) == ("messageGroup", "perMessageGroupId")
    assert "ContentBasedDeduplication" not in events
    assert "FifoQueue" not in QUEUES["TimersQueue"]


def test_the_gateway_passes_bytes_and_outwaits_the_function():
    assert resources("ApiGateway::RestApi")["Gateway"]["BinaryMediaTypes"] == ["*/*"]
    assert FUNCTIONS["Api"]["Timeout"] <= 29


def test_state_is_private_recoverable_and_outlives_the_stack():
    for name in ("Table", "AccountsTable", "Bucket", "EncryptionKey"):
        resource = TEMPLATE["Resources"][name]
        assert resource["DeletionPolicy"] == resource["UpdateReplacePolicy"] == "Retain"
    for table in resources("DynamoDB::Table").values():
        assert table["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]
        assert "GlobalSecondaryIndexes" not in table
    bucket = resources("S3::Bucket")["Bucket"]
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert bucket["BucketEncryption"]
    assert all(queue["SqsManagedSseEnabled"] for queue in QUEUES.values())


def test_roles_allow_named_actions_on_named_resources():
    roles = {function["Role"].removesuffix(".Arn") for function in FUNCTIONS.values()}
    assert roles == {"SchedulerRole", "DispatcherRole", "WorkerRole", "ApiRole"}
    for role in roles:
        for statement in statements(role):
            assert not any("*" in action for action in listed(statement["Action"]))
            assert "*" not in listed(statement["Resource"])
        assert mentions(role, "Allow", "AccountsTable.Arn") == (role == "ApiRole")
        assert mentions(role, "Deny", "${Bucket.Arn}/archives/*")
    for resource in ("Table.Arn", "AccountsTable.Arn", "${Bucket.Arn}/*", "EncryptionKey"):
        assert mentions("TaskRole", "Deny", resource)


def test_alarms_and_the_dashboard_use_the_metrics_that_are_written():
    source = (REPOSITORY / "shared/aws/src/monitoring/metrics.rs").read_text()
    written = set(re.findall(r"^    (\w+),$", source, re.MULTILINE))
    alarms = resources("CloudWatch::Alarm").values()
    widgets = json.loads(resources("CloudWatch::Dashboard")["Dashboard"]["DashboardBody"])["widgets"]
    used = {alarm["MetricName"] for alarm in alarms if alarm.get("Namespace") == "Leeward"}
    used |= {metric[1] for widget in widgets for metric in widget["properties"]["metrics"] if metric[0] == "Leeward"}
    assert used == written
    assert all(alarm["AlarmActions"] == ["Alarms"] for alarm in alarms)


def test_the_fargate_request_fits_the_model_of_run_task():
    fargate = load("infra/fargate.yaml")
    pipe = resources("Pipes::Pipe", fargate)["Pipe"]
    task = pipe["TargetParameters"]["EcsTaskParameters"]
    network = task["NetworkConfiguration"]["AwsvpcConfiguration"]
    network |= {name: [network[name]] for name in ("Subnets", "SecurityGroups")}
    task |= {"Cluster": pipe["Target"], "TaskDefinition": task.pop("TaskDefinitionArn"), "Count": task.pop("TaskCount")}
    request = json.loads(re.sub(r'"(\w)(?=\w*":)', lambda found: found[0].lower(), json.dumps(task)))

    model = botocore.session.get_session().get_service_model("ecs").operation_model("RunTask")
    validate_parameters(request, model.input_shape)
    [container] = resources("ECS::TaskDefinition", fargate)["Definition"]["ContainerDefinitions"]
    assert [override["name"] for override in request["overrides"]["containerOverrides"]] == [container["Name"]]
    assert pipe["SourceParameters"]["SqsQueueParameters"]["BatchSize"] == 1
