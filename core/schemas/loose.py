"""Taking values from a document that may hold anything. One of the wrong kind counts as empty."""

from typing import Any

Table = dict[str, Any]


def table(value: Any) -> Table:
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: Any) -> str:
    """YAML reads a name such as 2024 as a number."""
    return str(value) if isinstance(value, str | int | float) and not isinstance(value, bool) else ""


def is_true(value: Any) -> bool:
    return value is True or (isinstance(value, str) and value.lower() in ("true", "yes"))
