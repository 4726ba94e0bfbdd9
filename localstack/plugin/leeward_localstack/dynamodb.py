"""DynamoDB, served by the dynoxide at EXTERNAL_DYNAMODB_URL in place of a downloaded Java server."""

import os
import zlib

from localstack.aws import handlers
from localstack.aws.api import RequestContext
from localstack.aws.forwarder import AwsRequestProxy, HttpFallbackDispatcher
from localstack.http import Response
from localstack.services.dynamodb.v2.provider import DynamoDBProvider
from localstack.services.plugins import Service


class ExternalServer:
    """Stands in for LocalStack's handle on its own server."""

    def __init__(self) -> None:
        self.url = os.environ["EXTERNAL_DYNAMODB_URL"]
        self.proxy = AwsRequestProxy(self.url)

    def start_dynamodb(self) -> bool:
        return True

    def stop_dynamodb(self) -> None:
        """Whoever started the server stops it."""


class ExternalProvider(DynamoDBProvider):
    _new_dynamodb_server = staticmethod(ExternalServer)


def restore_region(_chain: object, context: RequestContext, response: Response) -> None:
    """dynoxide writes its own name where an ARN has its region."""
    body, wrong = response.get_data(), b":dynamodb:dynoxide:"
    if wrong in body:
        response.data = body.replace(wrong, f":dynamodb:{context.region}:".encode())
        response.headers["x-amz-crc32"] = zlib.crc32(response.data)
        context.service_response = None


def service() -> Service:
    handlers.modify_service_response.append("dynamodb", restore_region)
    return Service.for_provider(
        ExternalProvider(),
        dispatch_table_factory=lambda provider: HttpFallbackDispatcher(provider, provider.get_forward_url),
    )
