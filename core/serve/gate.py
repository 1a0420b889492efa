"""What every request passes first: its token, and its caller's rate."""

import math
import time

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from pegboard.core.serve.errors import RequestError
from pegboard.core.serve.sign_on import Caller, SignOn
from pegboard.core.serve_settings import ServeSettings
from pegboard.core.text import well_formed

DOCS_FILES = "/docs-files"
FAILURES_PER_MINUTE = 600  # from one address
_OPEN = ("/health", "/docs", "/openapi.json")  # they say nothing of the catalogue


def refusal(error: RequestError) -> JSONResponse:
    return JSONResponse(
        {"message": well_formed(error.message), "hint": well_formed(error.hint)}, error.status, error.headers
    )


class Gate:
    def __init__(self, app: ASGIApp, sign_on: SignOn, settings: ServeSettings) -> None:
        self._app = app
        self._sign_on = sign_on
        self._settings = settings
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not (scope["path"] in _OPEN or scope["path"].startswith(DOCS_FILES)):
            try:
                scope.setdefault("state", {})["caller"] = await self._admit(scope)
            except RequestError as error:
                await refusal(error)(scope, receive, send)
                return
        await self._app(scope, receive, send)

    async def _admit(self, scope: Scope) -> Caller:
        try:
            caller = await self._sign_on.caller(Headers(scope=scope).get("authorization", ""))
        except RequestError:
            self._count(FAILURES_PER_MINUTE, "failures", (scope.get("client") or ("",))[0])
            raise
        self._count(self._settings.requests_per_minute, "requests", caller.name)
        if scope["method"] in ("PUT", "DELETE") and scope["path"] != "/mcp":
            if not caller.is_admin:
                raise RequestError(403, "Only an admin may change the catalogue.")
            self._count(self._settings.writes_per_minute, "writes", caller.name)
        return caller

    def _count(self, most: int, what: str, who: str) -> None:
        if not self._limiter.hit(limit := RateLimitItemPerMinute(most), what, who):
            wait = max(
                1, math.ceil(self._limiter.get_window_stats(limit, what, who).reset_time - time.time())
            )
            raise RequestError(
                429, f"More than {most:,} {what} a minute.", headers={"Retry-After": str(wait)}
            )
