"""Runs Lambda functions as processes of this machine, in place of containers."""

import os
import re
import sys
import tempfile
import time

from localstack.config import GATEWAY_LISTEN
from localstack.services.lambda_.invocation.lambda_models import FunctionVersion, InvocationResult
from localstack.services.lambda_.invocation.runtime_executor import RuntimeExecutor

from leeward_localstack.runtime_api import Invocation, Reply
from leeward_localstack.sandbox import Sandbox, can_isolate

MAX_RESPONSE_BYTES = 6 * 1024 * 1024 + 100
API_GATEWAY_HOST = re.compile(r"^https://(\w+)\.execute-api\.[^/]+")


class ProcessExecutor(RuntimeExecutor):
    def __init__(self, id: str, function_version: FunctionVersion) -> None:
        super().__init__(id, function_version)
        self.function = function_version.config
        self.environment: dict[str, str] = {}
        self.sandbox: Sandbox | None = None
        self.scratch = tempfile.TemporaryDirectory()
        self.log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (closed in stop)

    def start(self, env_vars: dict[str, str]) -> None:
        self.environment = {
            # The bare interpreter, so that LocalStack's libraries do not hide one that a function lacks.
            "PATH": f"{sys.base_prefix}/bin:/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "AWS_EC2_METADATA_DISABLED": "true",
            # Going round LocalStack's gateway is several times faster.
            "AWS_ENDPOINT_URL_DYNAMODB": os.environ["EXTERNAL_DYNAMODB_URL"],
            **{name: self.reachable(str(value)) for name, value in env_vars.items()},
        }

    def reachable(self, value: str) -> str:
        """No name server knows an API's host, so its address is changed to a path of LocalStack's."""
        return API_GATEWAY_HOST.sub(rf"{self.get_runtime_endpoint()}/_aws/execute-api/\1", value)

    def new_sandbox(self) -> Sandbox:
        code = self.function.code.get_unzipped_code_location()
        if self.function.runtime.startswith("provided"):
            command = [f"{code}/bootstrap"]
        else:
            command = [sys.executable, "-m", "awslambdaric", self.function.handler]
            # As on AWS, a wrapper is given the runtime's command line.
            if wrapper := self.environment.get("AWS_LAMBDA_EXEC_WRAPPER"):
                command.insert(0, wrapper.replace("/var/task", str(code), 1))
        environment = {**self.environment, "LAMBDA_TASK_ROOT": str(code)}
        if not can_isolate():
            environment["TMPDIR"] = self.scratch.name
        return Sandbox(command, code, environment, self.function.ephemeral_storage.size, self.log)

    def invoke(self, payload: dict[str, str]) -> InvocationResult:
        if not (self.sandbox and self.sandbox.is_alive):
            if self.sandbox:
                self.sandbox.close()
            self.sandbox = self.new_sandbox()
        request_id, started = payload["invoke-id"], time.time()
        headers = {
            "Content-Type": "application/json",
            "Lambda-Runtime-Aws-Request-Id": request_id,
            "Lambda-Runtime-Deadline-Ms": str(int((started + self.function.timeout) * 1000)),
            "Lambda-Runtime-Invoked-Function-Arn": payload["invoked-function-arn"],
            "Lambda-Runtime-Trace-Id": payload["trace-id"],
        }
        reply = self.sandbox.invoke(Invocation(payload["payload"].encode(), headers), self.function.timeout)
        if len(reply.body) > MAX_RESPONSE_BYTES:
            reply = Reply.error("Function.ResponseSizeTooLarge", "The response is larger than 6 MB")
        logs = (
            f"START RequestId: {request_id}\n{self.get_logs()}END RequestId: {request_id}\n"
            f"REPORT RequestId: {request_id}\tDuration: {(time.time() - started) * 1000:.2f} ms\n"
        )
        return InvocationResult(request_id, reply.body, is_error=reply.is_error, logs=logs)

    def stop(self) -> None:
        if sandbox := self.sandbox:
            self.sandbox = None
            sandbox.close()
        self.log.close()
        self.scratch.cleanup()

    def get_logs(self) -> str:
        """What was written since the last call."""
        if self.log.closed:
            return ""
        self.log.seek(0)
        text = self.log.read().decode(errors="replace")
        self.log.seek(0)
        self.log.truncate()
        return text

    def get_address(self) -> str:
        return "127.0.0.1"

    def get_endpoint_from_executor(self) -> str:
        return "127.0.0.1"

    def get_runtime_endpoint(self) -> str:
        return f"http://127.0.0.1:{GATEWAY_LISTEN[0].port}"

    @classmethod
    def prepare_version(cls, function_version: FunctionVersion) -> None:
        function_version.config.code.prepare_for_execution()

    @classmethod
    def cleanup_version(cls, function_version: FunctionVersion) -> None:
        """LocalStack removes the unpacked code itself."""
