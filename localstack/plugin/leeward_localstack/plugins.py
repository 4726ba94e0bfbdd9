"""The entry points. LocalStack loads them at start, so each imports its service only when first used."""

from botocore.config import Config
from localstack.services.lambda_.invocation.plugins import RuntimeExecutorPlugin
from localstack.services.plugins import Service, aws_provider

# LocalStack calls itself to create a function. On a busy machine that can take over a minute, and the retry then
# fails the stack because the function exists.
Config.OPTION_DEFAULTS["read_timeout"] = 600


class ProcessExecutorPlugin(RuntimeExecutorPlugin):
    """Chosen by LAMBDA_RUNTIME_EXECUTOR=process."""

    name = "process"

    def load(self, *_args: object, **_kwargs: object) -> type:
        from leeward_localstack.executor import ProcessExecutor

        return ProcessExecutor


@aws_provider(api="dynamodb", name="external")
def external_dynamodb() -> Service:
    """Chosen by PROVIDER_OVERRIDE_DYNAMODB=external."""
    from leeward_localstack.dynamodb import service

    return service()
