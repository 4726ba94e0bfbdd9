"""A stack on LocalStack behind the meter, and what its invocations would take on AWS."""

import json
import os
import secrets
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from harness.aws import AwsHome
from harness.emulator import kept_localstack, started_localstack
from harness.meter import Meter, by_invocation, longest_path
from harness.project import Project
from harness.proxy import proxied
from harness.stack import FUNCTIONS, Stack
from harness.waiting import until

#: Seconds that a call is taken to last on AWS, by operation or else by service.
LATENCIES = {
    "dynamodb": 0.005,
    "TransactWriteItems": 0.015,
    "sqs": 0.010,
    "lambda": 0.015,
    "s3": 0.030,
    "events": 0.020,
    "secretsmanager": 0.030,
    "sts": 0.030,
}
#: Each invocation's own overhead, with the rounding of its duration.
INVOCATION_SECONDS = 0.001
MEGABYTES_OF_A_PROCESSOR = 1769
FREE_DISK_MEGABYTES = 512
#: CloudWatch adds this to each line, and Lambda writes START, END and REPORT for each invocation.
LINE_OVERHEAD = 26
PLATFORM_LINES = (71, 52, 150)
QUIET_SECONDS = 3
PATIENCE = 3600


def latency(exchange):
    return LATENCIES.get(exchange.call.operation) or LATENCIES[exchange.call.service]


class MeteredStack:
    def __init__(self, home, meter):
        self.home, self.stack, self.meter = home, home.stack, meter
        self.functions = self.stack.emulator.client("lambda")
        self.settings = {
            function: self.functions.get_function_configuration(FunctionName=f"{self.stack.name}-{function}")
            for function in FUNCTIONS
        }

    def calls(self, operation, function=None):
        found = (each for each in self.meter.exchanges if each.call.operation == operation)
        return [each for each in found if function in (None, each.call.function)]

    def finish(self, runs):
        """Waits for so many runs to end, without asking the API, which would be billed."""
        until(lambda: sum(each.units["events"] for each in self.meter.exchanges) >= runs, timeout=PATIENCE)
        self.settle()

    def settle(self):
        def quiet_for():
            return time.monotonic() - max((each.ended for each in self.meter.exchanges), default=0)

        until(quiet_for, lambda seconds: seconds > QUIET_SECONDS, timeout=PATIENCE)

    def processor_seconds(self):
        """By function: of our own program, and of its Python processes, which include the tasks'."""
        seconds = Counter()
        for process in psutil.process_iter(["name"]):
            with suppress(psutil.Error):
                name = process.environ()["AWS_LAMBDA_FUNCTION_NAME"] if process.info["name"] == "bootstrap" else ""
                if name.startswith(f"{self.stack.name}-"):
                    function, own = name.removeprefix(f"{self.stack.name}-"), process.cpu_times()
                    living = sum(sum(child.cpu_times()[:4]) for child in process.children(recursive=True))
                    seconds[function, "Rust"] += own.user + own.system
                    seconds[function, "Python"] += own.children_user + own.children_system + living
        return seconds

    def log_lines(self):
        return {function: self.stack.log_lines(function) for function in {"scheduler", "dispatcher", "worker", "api"}}

    def lambda_units(self, function, seconds):
        settings = self.settings[function]
        disk = settings["EphemeralStorage"]["Size"] - FREE_DISK_MEGABYTES
        return Counter(
            lambda_gb_seconds=seconds * settings["MemorySize"] / 1024, lambda_disk_gb_seconds=seconds * disk / 1024
        )

    @contextmanager
    def billing(self):
        """Gives `{what: units}`, which is filled in on exit. `self.metrics` then names the metrics written."""
        self.settle()
        self.meter.exchanges.clear()
        bill, processor, lines, stored = {}, self.processor_seconds(), self.log_lines(), self.meter.table_bytes
        yield bill
        self.settle()

        def add(what, units):
            bill[what] = bill.get(what, Counter()) + units

        for exchange in self.meter.exchanges:
            add("requests", exchange.units)
        for exchanges in by_invocation(self.meter.exchanges):
            function = exchanges[0].call.function
            add("requests", Counter(lambda_requests=1, gateway_requests=int(function == "api")))
            # Lambda receives and deletes each batch. Nearly all are from the FIFO queue, which is the dearer.
            add("requests", Counter(sqs_fifo_requests=2 * (function == "dispatcher")))
            add("requests", Counter(log_bytes=sum(size + LINE_OVERHEAD for size in PLATFORM_LINES)))
            add(
                f"{function} waiting",
                self.lambda_units(function, longest_path(exchanges, latency) + INVOCATION_SECONDS),
            )
        for (function, language), seconds in (self.processor_seconds() - processor).items():
            slowness = max(1, MEGABYTES_OF_A_PROCESSOR / self.settings[function]["MemorySize"])
            add(f"{function} in {language}", self.lambda_units(function, seconds * slowness))
        new = [line for function, now in self.log_lines().items() for line in now[len(lines[function]) :]]
        sizes = (len(json.dumps(line, separators=",:")) + 1 + LINE_OVERHEAD for line in new)
        add("requests", Counter(log_bytes=sum(sizes)))
        directives = [directive for line in new if "_aws" in line for directive in line["_aws"]["CloudWatchMetrics"]]
        self.metrics = {metric["Name"] for directive in directives for metric in directive["Metrics"]}
        kept = bill["requests"].pop("bucket_bytes", 0)
        add("storage", Counter(table_bytes=self.meter.table_bytes - stored, bucket_bytes=kept))

    def resources(self, kind):
        found = self.stack.emulator.client("cloudformation").describe_stack_resources(StackName=self.stack.name)
        return sum(each["ResourceType"] == f"AWS::{kind}" for each in found["StackResources"])

    def deliver_events(self, is_enabled):
        """Switches the mapping of the events queue on or off."""
        mappings = self.functions.list_event_source_mappings(FunctionName=f"{self.stack.name}-dispatcher")
        [mapping] = (each for each in mappings["EventSourceMappings"] if each["EventSourceArn"].endswith(".fifo"))
        self.functions.update_event_source_mapping(UUID=mapping["UUID"], Enabled=is_enabled)


@contextmanager
def metered_stack(files, hold):
    """As in the tests, LEEWARD_TEST_LOCALSTACK and LEEWARD_TEST_STACK name an emulator and a stack to keep."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        emulator = kept_localstack() or cleanup.enter_context(started_localstack(folder / "log"))
        stack = Stack(emulator, os.environ.get("LEEWARD_TEST_STACK") or f"bench-{secrets.token_hex(4)}").deploy()
        # Ticks are billed with the idle stack. And the emulator is so slow that launches would grow too old.
        events, rule = emulator.client("events"), f"{stack.name}-tick"
        for target in events.list_targets_by_rule(Rule=rule)["Targets"]:
            events.remove_targets(Rule=rule, Ids=[target["Id"]])
        emulator.client("lambda").update_function_event_invoke_config(
            FunctionName=f"{stack.name}-worker", MaximumEventAgeInSeconds=PATIENCE
        )
        # A function has no log to read until it has run.
        stack.tick()
        home = AwsHome(Project(folder / "project"), stack)
        home.deploy(files)
        meter = Meter(stack, hold)
        cleanup.enter_context(proxied(stack, meter))
        yield MeteredStack(home, meter)
