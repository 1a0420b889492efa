"""An operation of an OpenAPI document, as a way to run a tool."""

from msgspec import Struct


class Operation(Struct, frozen=True):
    base: str  # the server's URL, which may hold ${VAR:-default}
    method: str
    path: str
    headers: dict[str, str] = {}  # the user's own, which may hold ${VAR}
