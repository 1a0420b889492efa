"""The words that an operation is found by."""


def worded(
    name: str, method: str, path: str, description: str, tags: list[str]
) -> tuple[str, tuple[str, ...]]:
    return description or f"{method} {path}", tuple(tags)
