"""Checks replies against an OpenAPI document."""

import re
from urllib.parse import urlsplit

from jsonschema import Draft202012Validator


class Specification:
    def __init__(self, document):
        self.document = document
        # A path with fewer parameters is tried first, so that `assets/events` is not taken for an asset.
        self.patterns = [
            (re.compile(re.sub(r"\{\w+\}", "[^/]+", path) + "$"), path)
            for path in sorted(document["paths"], key=lambda path: path.count("{"))
        ]

    def operations(self):
        return {(method.upper(), path) for path, methods in self.document["paths"].items() for method in methods}

    def check(self, response):
        """Passes a reply to a route that the document lacks. Any other success must be as it says."""
        method, address = response.request.method.lower(), urlsplit(str(response.request.url)).path
        paths = self.document["paths"]
        path = next(
            (path for pattern, path in self.patterns if pattern.search(address) and method in paths[path]), None
        )
        if path is None or not response.is_success:
            return
        replies = paths[path][method]["responses"]
        assert str(response.status_code) in replies, f"{method} {path} should not answer {response.status_code}"
        # API Gateway gives even an empty reply this type.
        if response.content and response.headers.get("content-type") == "application/json":
            schema = replies[str(response.status_code)]["content"]["application/json"]["schema"]
            validator = Draft202012Validator(
                schema | {"components": self.document["components"]}, format_checker=Draft202012Validator.FORMAT_CHECKER
            )
            problems = [f"{error.json_path}: {error.message[:300]}" for error in validator.iter_errors(response.json())]
            assert not problems, f"{method} {path} is off its schema: {problems}"
