"""One open connection to a server, through the SDK."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import httpx
import mcp_types as types
from mcp import Client, MCPError
from mcp.client.oauth import AuthorizationRequiredError
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from pegboard.core.egress.client import Permit
from pegboard.core.egress.reach import origin_of
from pegboard.core.errors import PegboardError
from pegboard.core.executors.executor import Executor
from pegboard.core.manifests.listings import Listed, Listing, listed
from pegboard.core.mcp.errors import ServerError, SignInError, StaleError
from pegboard.core.mcp.log import ServerLog
from pegboard.core.mcp.remote import ThroughEgress, remote
from pegboard.core.mcp.results import outcome_of
from pegboard.core.mcp.secrets import ServerVariables
from pegboard.core.mcp.sign_in import user_auth
from pegboard.core.mcp.stdio import stdio
from pegboard.core.mcp.tokens import TokenStore
from pegboard.core.text import one_line
from pegboard.core.tools import Arguments, Outcome, Plugin

MAX_PAGES = 1000
MAX_TOOLS = 50_000

for _name in ("mcp", "client"):  # their tracebacks would be drawn over the screen
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Session:
    _client: Client

    def __init__(
        self,
        plugin: Plugin,
        variables: ServerVariables,
        log: ServerLog,
        executor: Executor,
        private: Path,
        confirm: Callable[[str], Awaitable[bool]],
    ) -> None:
        assert plugin.server
        self.changed = asyncio.Event()  # set when the tools have changed, or the server has ended
        self.ending = ""  # why it has
        self._plugin = plugin
        self._server = plugin.server
        self._variables = variables
        self._log = log
        self._executor = executor
        self._private = private
        self._confirm = confirm
        self._status = 0  # of the last HTTP reply
        self._page: list[Listed | None] = []
        self._listing = asyncio.Lock()

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """The older handshake comes first: a server that ignores the newer one would cost ten seconds."""
        ways = [(self._server.transport, "legacy"), (self._server.transport, "auto")]
        ways += [("sse", "legacy")] * (self._server.transport == "http")
        async with AsyncExitStack() as stack:
            faults: list[Exception] = []
            for transport, mode in ways:
                try:
                    self._client = await stack.enter_async_context(self._client_for(transport, mode))
                    break
                except Exception as error:
                    faults.append(error)
                    refused = isinstance(cause := _first(error), MCPError) and self._status not in (401, 403)
                    if not refused or isinstance(cause, ConnectionClosedError):
                        raise self.explain(faults[0]) from error
            else:
                raise self.explain(faults[0])
            self.ending = ""
            if self._client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                stack.callback(asyncio.create_task(self._listen()).cancel)
            yield

    async def list_tools(self) -> Listing:
        entries: list[Listed | None] = []
        cursors: list[str | None] = [None]
        async with self._listing:
            while len(cursors) <= MAX_PAGES and len(entries) <= MAX_TOOLS:
                try:
                    cursor = (await self._client.list_tools(cursor=cursors[-1])).next_cursor
                except MCPError as error:
                    if error.code != types.METHOD_NOT_FOUND:
                        raise
                    return Listing(())  # it offers only prompts or resources
                entries += self._page
                if not cursor or cursor in cursors:
                    tools = {each.name.strip(): each for each in reversed(entries) if each}
                    return Listing(tuple(reversed(tools.values())), entries.count(None))
                cursors.append(cursor)
        raise ServerError(f"Its list has more than {MAX_TOOLS:,} tools or {MAX_PAGES:,} pages.")

    async def call(self, name: str, arguments: Arguments, progress: ProgressFnT, saved_in: Path) -> Outcome:
        """Cancelling tells the server."""
        try:
            result = await self._client.call_tool(name, arguments, progress_callback=progress)
        except SessionNotFoundError as error:
            raise StaleError("The server has forgotten the connection.") from error
        except Exception as error:
            if type(error) is MCPError and self._status < 400:
                return Outcome(False, error.message)
            raise self.explain(error) from error
        return await asyncio.to_thread(outcome_of, result, name, saved_in, self._variables)

    def explain(self, error: BaseException) -> PegboardError:
        cause = _first(error)
        if isinstance(cause, PegboardError):
            return cause
        if isinstance(cause, AuthorizationRequiredError) or (self._status == 401 and self._signs_in()):
            return SignInError(
                "It needs you to sign in.", f"Run `pegboard plugins login {self._plugin.name}`."
            )
        if self._status in (401, 403):
            return ServerError(f"It refused the request with HTTP {self._status}.", "Check its credentials.")
        if self.ending:
            return ServerError(f"{self.ending} {self._log.last_words()}".strip())
        said = str(cause.__cause__ if isinstance(cause, ConnectionClosedError) and cause.__cause__ else cause)
        status = f"HTTP {self._status}: " if self._status >= 400 else ""
        return ServerError(status + one_line(self._variables.hide(said) or type(cause).__name__, 300))

    def _client_for(self, transport: str, mode: str) -> Client:
        return Client(
            self._stdio() if transport == "stdio" else self._remote(sse=transport == "sse"),
            mode=mode,
            message_handler=self._on_message,
            elicitation_callback=self._on_question,
            elicitation_capabilities=types.ElicitationCapability(),
            middleware=[self._sift],
            client_info=types.Implementation(name="pegboard", version=version("pegboard")),
            validate_tool_results=False,  # a result that breaks its own schema is still of use
        )

    def _stdio(self) -> AbstractAsyncContextManager[tuple[Any, Any]]:
        self._attempt = attempt = object()

        def ended(reason: str) -> None:
            if attempt is self._attempt:  # not the process of a refused handshake
                self.ending = self.ending or reason
                self.changed.set()

        folder, children = self._plugin.path.parent, self._executor.children
        return stdio(self._server, folder, self._variables, children, self._log, ended)

    def _remote(self, *, sse: bool) -> AbstractAsyncContextManager[tuple[Any, Any]]:
        name, server, variables, egress = (
            self._plugin.name,
            self._server,
            self._variables,
            self._executor.egress,
        )
        url = variables.expand(server.url)
        headers = {key: variables.expand(value).strip() for key, value in server.headers.items()}
        auth = user_auth(name, server, variables, egress, TokenStore(self._private))
        transport = ThroughEgress(egress, Permit(name, origin_of(url).__eq__, variables.hide), self._answered)
        return remote(url, headers, auth if self._signs_in() else None, transport, sse=sse)

    def _signs_in(self) -> bool:
        return "authorization" not in map(str.lower, self._server.headers)

    def _answered(self, response: httpx.Response) -> None:
        self._status = response.status_code
        if self._signs_in() and (
            token := response.request.headers.get("authorization", "").partition(" ")[2]
        ):
            self._variables.conceal(token, "[hidden]")

    async def _sift(
        self, message: Any, call_next: Callable[[Any], Awaitable[dict[str, Any]]]
    ) -> dict[str, Any]:
        """Read a page of tools before the SDK does, which would refuse all for the sake of one."""
        reply = await call_next(message)
        if message.method != "tools/list":
            return reply
        entries = reply["tools"] if isinstance(reply.get("tools"), list) else []
        self._page = await asyncio.to_thread(lambda: [listed(each, self._variables.hide) for each in entries])
        return reply | {"tools": [_for_sdk(each) for each in self._page if each]}

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.changed.set()
        elif isinstance(message, types.LoggingMessageNotification):
            self._log.write(f"{message.params.level}: {message.params.data}\n".encode(errors="replace"))

    async def _on_question(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        """Only one that a yes or a no answers."""
        is_plain = isinstance(params, types.ElicitRequestFormParams) and not params.requested_schema.get(
            "required"
        )
        if is_plain and await self._confirm(self._variables.hide(params.message)):
            return types.ElicitResult(action="accept", content={})
        return types.ElicitResult(action="decline")

    async def _listen(self) -> None:
        with suppress(Exception):  # the list is read again at each start anyway
            async with self._client.listen(tools_list_changed=True) as changes:
                async for _ in changes:
                    self.changed.set()


def _for_sdk(tool: Listed) -> dict[str, Any]:
    """It needs only the parameters that are to be sent as headers too."""
    schemas = tool.parameters["properties"].items()
    mirrored = {name: each for name, each in schemas if isinstance(each, dict) and "x-mcp-header" in each}
    return {"name": tool.name, "inputSchema": {"type": "object", "properties": mirrored}}


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
