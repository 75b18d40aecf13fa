"""What crosses the protocol. extension/core/protocol/runner.ts has the schemas."""

from typing import Any

Json = dict[str, Any]


def present(**fields: object) -> Json:
    """Drops the fields that are None, because the schemas accept an absent field but not null."""
    return {name: value for name, value in fields.items() if value is not None}
