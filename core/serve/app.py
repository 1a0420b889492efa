"""The ASGI app: the control API, its page, and the gateway at /mcp."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route

from pegboard.core.config import Config
from pegboard.core.errors import PegboardError
from pegboard.core.events import Emit
from pegboard.core.serve.errors import RequestError
from pegboard.core.serve.gate import DOCS_FILES, Gate, refusal
from pegboard.core.serve.gateway import Gateway
from pegboard.core.serve.policy import check_settings
from pegboard.core.serve.replies import Health
from pegboard.core.serve.routes import router
from pegboard.core.serve.service import Service
from pegboard.core.serve.sign_on import SignOn
from pegboard.core.serve_settings import ServeSettings


def make_app(config: Config, settings: ServeSettings, token: str | None, emit: Emit) -> FastAPI:
    check_settings(settings)
    service = Service(config, settings, emit, shared=True)
    sessions = StreamableHTTPSessionManager(Gateway(service).server)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with service.running(), sessions.run():
            yield

    async def health() -> Health:
        """It needs no token. Until `indexed`, some tools are found by their words alone."""
        return Health(status="ok", indexed=service.is_indexed)

    app: FastAPI = FastAPIOffline(
        title="Pegboard",
        version=version("pegboard"),
        lifespan=lifespan,
        static_url=DOCS_FILES,
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.service = service
    app.include_router(router)
    app.get("/health")(health)
    app.head("/health", include_in_schema=False)(health)
    app.router.routes.append(Route("/mcp", StreamableHTTPASGIApp(sessions)))
    app.add_middleware(Gate, sign_on=SignOn(token, settings.oidc, emit), settings=settings)
    for kind in (PegboardError, RequestValidationError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return refusal(RequestError(422, f"{first['loc'][-1]}: {first['msg']}."))
    if isinstance(error, HTTPException):
        return refusal(RequestError(error.status_code, f"{error.detail}.", headers=error.headers))
    if isinstance(error, RequestError):
        return refusal(error)
    if isinstance(error, PegboardError):
        message = request.app.state.service.without_paths(error.message)
        return refusal(RequestError(507, message, error.hint))
    return refusal(RequestError(400, "The request was cut short."))
