"""Why a request is refused."""

from collections.abc import Mapping

from pegboard.core.errors import PegboardError


class RequestError(PegboardError):
    def __init__(
        self, status: int, message: str, hint: str = "", headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message, hint)
        self.status = status
        self.headers = dict(headers or {})
