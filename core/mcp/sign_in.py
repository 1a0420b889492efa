"""OAuth for remote servers. A browser opens only when the user asks to sign in."""

from collections.abc import Awaitable, Callable
from functools import partial

import httpx2
from mcp.client.oauth import (
    AuthContext,
    OAuthApp,
    RegisteredClient,
    ServerSettings,
    UserAuth,
    authorize_in_browser,
)

from pegboard.core.egress.client import Egress, Permit
from pegboard.core.egress.reach import is_local, origin_of
from pegboard.core.mcp.remote import ThroughEgress
from pegboard.core.mcp.secrets import ServerVariables
from pegboard.core.mcp.tokens import TokenStore
from pegboard.core.tools import Server

OpenUrl = Callable[[str], Awaitable[object]]
_USER = "local"


def user_auth(
    name: str,
    server: Server,
    variables: ServerVariables,
    egress: Egress,
    store: TokenStore,
    open_url: OpenUrl | None = None,
) -> UserAuth:
    """Without `open_url`, stored tokens are used and refreshed, and nobody is asked."""
    url = variables.expand(server.url)

    def admits(origin: str) -> bool:
        """The server names its own authorization server. A remote one may not name this machine."""
        return is_local(origin_of(url)) if is_local(origin) else origin.startswith("https://")

    def client() -> httpx2.AsyncClient:
        permit = Permit(f"{name} (sign-in)", admits, variables.hide)
        return httpx2.AsyncClient(transport=ThroughEgress(egress, permit))

    plain = OAuthApp("Pegboard", store=store, http_client_factory=client).auth(url, user_id=_USER)
    registered: list[RegisteredClient] = []

    async def settings(_: AuthContext) -> ServerSettings:
        if server.client_id and not registered:
            registered.append(
                RegisteredClient(
                    issuer=(await plain.discover()).authorization_server.issuer,
                    client_id=variables.expand(server.client_id),
                    client_secret=variables.expand(server.client_secret) or None,
                )
            )
        port = server.callback_port
        return ServerSettings(
            client=next(iter(registered), None),
            scopes=server.scopes or None,
            redirect_uri=f"http://localhost:{port}/callback" if port else None,
            allow_fixed_redirect_uri=bool(port),
        )

    return OAuthApp(
        "Pegboard",
        store=store,
        server_settings=settings,
        http_client_factory=client,
        authorization_handler=partial(authorize_in_browser, open_url=open_url) if open_url else None,
    ).auth(url, user_id=_USER)
