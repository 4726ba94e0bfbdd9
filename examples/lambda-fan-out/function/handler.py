"""An ordinary Lambda function, which knows nothing of Leeward."""

from typing import Any


def handle(event: dict[str, Any], context: object) -> Any:
    print("step:", event["step"])
    if event["step"] == "split":
        return event["text"].splitlines()
    if event["step"] == "count":
        return len(event["line"].split())
    return {"lines": len(event["counts"]), "words": sum(event["counts"])}
