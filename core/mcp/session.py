"""One open connection to a server, through the SDK."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import httpx
import mcp_types as types
from mcp import Client, MCPError
from mcp.client.oauth import AuthorizationRequiredError
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.shared.uri_template import UriTemplate
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from msgspec.structs import replace

from pegboard.core.egress.client import Permit
from pegboard.core.egress.reach import origin_of
from pegboard.core.errors import PegboardError
from pegboard.core.events import Emit
from pegboard.core.executors.executor import Executor
from pegboard.core.manifests.listings import MAX_ABOUT, Listed, Listing, listed
from pegboard.core.mcp.contents import ContentLister, meant_the_end
from pegboard.core.mcp.elicitation import Elicitation
from pegboard.core.mcp.errors import RefusedError, ServerError, SignInError, StaleError
from pegboard.core.mcp.filled import Filled
from pegboard.core.mcp.forms import FormFiller
from pegboard.core.mcp.log import ServerLog
from pegboard.core.mcp.remote import ThroughEgress, remote
from pegboard.core.mcp.results import outcome_of, prompt_of, resource_of
from pegboard.core.mcp.secrets import ServerVariables
from pegboard.core.mcp.sign_in import user_auth
from pegboard.core.mcp.stdio import stdio
from pegboard.core.mcp.tokens import TokenStore
from pegboard.core.text import one_line, well_formed
from pegboard.core.tools import Arguments, Outcome, Plugin, Served

T = TypeVar("T")
MAX_PAGES = 1000
MAX_TOOLS = 50_000
_LIST_CHANGES = (
    types.ToolListChangedNotification,
    types.PromptListChangedNotification,
    types.ResourceListChangedNotification,
)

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
        answer: FormFiller,
        emit: Emit,
    ) -> None:
        assert plugin.server
        self.changed = asyncio.Event()  # set when a list has changed, or the server has ended
        self.ending = ""  # why it has
        self._plugin = plugin
        self._server = plugin.server
        self._variables = variables
        self._log = log
        self._executor = executor
        self._private = private
        self._elicitation = Elicitation(plugin.name, variables.hide, answer, emit)
        self._contents = ContentLister(variables.hide)
        self._roots: Callable[[], list[Path]] | None = None
        self._told_roots: list[Path] | None = None
        self._status = 0  # of the last HTTP reply
        self._page: list[Listed | None] = []
        self._listing = asyncio.Lock()

    @asynccontextmanager
    async def opened(self, roots: Callable[[], list[Path]] | None) -> AsyncIterator[None]:
        """The older handshake comes first: a server that ignores the newer one would cost ten seconds."""
        self._roots = roots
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
        pages: list[list[Listed | None]] = []
        cursors: list[str | None] = [None]
        async with self._listing:
            while len(cursors) <= MAX_PAGES and sum(map(len, pages)) <= MAX_TOOLS:
                try:
                    cursor = (await self._client.list_tools(cursor=cursors[-1])).next_cursor
                except MCPError as error:
                    if error.code == types.METHOD_NOT_FOUND:
                        return Listing(())  # it offers only prompts or resources
                    if not meant_the_end(cursors[-1], error):
                        raise
                    return _listing_of(pages)
                if self._page not in pages[:1]:  # some take an empty cursor for none
                    pages.append(self._page)
                if cursor in cursors:
                    return _listing_of(pages)
                cursors.append(cursor)
        raise ServerError(f"Its list has more than {MAX_TOOLS:,} tools or {MAX_PAGES:,} pages.")

    async def list_all(self) -> Listing:
        tools = await self.list_tools()
        contents, fault = await self._contents.fetch(self._client)
        return replace(tools, contents=contents, contents_fault=fault, about=self._about())

    def _about(self) -> str:
        """Only retrieval reads it, so its instructions are never the model's."""
        info = self._client.server_info
        said = (info and info.title, (info and info.description) or self._client.instructions)
        return one_line(
            self._variables.hide(". ".join(each for each in said if isinstance(each, str))), MAX_ABOUT
        )

    async def call(
        self, what: Served, arguments: Arguments, progress: ProgressFnT, saved_in: Path
    ) -> Outcome:
        """Cancelling tells the server."""
        try:
            if what.kind == "prompt":
                text, attachment, images = await self.prompt(what.name, arguments, saved_in)
                return Outcome(True, f"{text}\n\n{attachment}".strip(), images=images)
            if what.kind == "tool":
                result = await self._sent(
                    partial(self._client.call_tool, what.name, arguments, None, progress)
                )
                return await asyncio.to_thread(outcome_of, result, what.name, saved_in, self._variables)
            uri = UriTemplate.parse(what.name).expand(arguments) if what.kind == "template" else what.name
            read = await self._sent(partial(self._client.read_resource, uri))
            return await asyncio.to_thread(resource_of, read, saved_in, self._variables)
        except RefusedError as error:
            return Outcome(False, error.message)

    async def prompt(self, name: str, arguments: Arguments, saved_in: Path) -> Filled:
        values = {key: str(value) for key, value in arguments.items()}
        result = await self._sent(partial(self._client.get_prompt, name, values))
        return await asyncio.to_thread(prompt_of, result, name, saved_in, self._variables)

    async def suggest(self, what: Served, name: str, values: Arguments) -> list[str]:
        if self._client.server_capabilities.completions is None:
            return []
        is_prompt = what.kind == "prompt"
        of = (
            types.PromptReference(name=what.name)
            if is_prompt
            else types.ResourceTemplateReference(uri=what.name)
        )
        others = {key: value for key, value in values.items() if key != name}
        typed = {"name": name, "value": values.get(name, "")}
        result = await self._sent(partial(self._client.complete, of, typed, others))
        return [each for each in result.completion.values if self._variables.hide(each) == each]

    async def _sent(self, request: Callable[[], Awaitable[T]]) -> T:
        try:
            await self._renew_roots()
            return await request()
        except SessionNotFoundError as error:
            raise StaleError("The server has forgotten the connection.") from error
        except Exception as error:
            if isinstance(error, MCPError) and error.code == types.URL_ELICITATION_REQUIRED:
                raise RefusedError(await self._elicitation.pages_first(error)) from error
            if type(error) is MCPError and self._status < 400:
                raise RefusedError(error.message) from error
            raise self.explain(error) from error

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
            elicitation_callback=self._elicitation.answer,
            list_roots_callback=self._list_roots if self._roots else None,
            middleware=[self._sift, self._contents.sift],
            client_info=types.Implementation(name="pegboard", version=version("pegboard")),
            validate_tool_results=False,  # a result that breaks its own schema is still of use
        )

    def _stdio(self) -> AbstractAsyncContextManager[tuple[Any, Any]]:
        self._attempt = attempt = object()

        def ended(reason: str) -> None:
            if attempt is self._attempt:  # not the process of a refused handshake
                self.ending = self.ending or reason
                self.changed.set()

        return stdio(self._plugin, self._variables, self._executor, self._log, ended)

    def _remote(self, *, sse: bool) -> AbstractAsyncContextManager[tuple[Any, Any]]:
        name, server, variables, egress = (
            self._plugin.name,
            self._server,
            self._variables,
            self._executor.egress,
        )
        url = variables.expand(server.url)
        headers = {key: variables.expand(value).strip() for key, value in server.headers.items()}
        headers = {key: value for key, value in headers.items() if value or key not in server.optional}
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
        if isinstance(message, _LIST_CHANGES):
            self.changed.set()
        elif isinstance(message, types.LoggingMessageNotification):
            self._log.write(f"{message.params.level}: {message.params.data}\n".encode(errors="replace"))

    async def _list_roots(self, context: object) -> types.ListRootsResult:
        assert self._roots
        self._told_roots = folders = await asyncio.to_thread(self._roots)
        roots = [{"uri": each.as_uri(), "name": well_formed(each.name)} for each in folders]
        return types.ListRootsResult.model_validate({"roots": roots})

    async def _renew_roots(self) -> None:
        """In the newer protocol a server asks for them with each request."""
        if self._roots and self._told_roots and self._client.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            told, self._told_roots = self._told_roots, await asyncio.to_thread(self._roots)
            if told != self._told_roots:
                await self._client.session.send_notification(types.RootsListChangedNotification())

    async def _listen(self) -> None:
        with suppress(Exception):  # the list is read again at each start anyway
            async with self._client.listen(
                tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
            ) as changes:
                async for _ in changes:
                    self.changed.set()


def _listing_of(pages: list[list[Listed | None]]) -> Listing:
    entries = [each for page in pages for each in page]
    tools: dict[str, Listed] = {}
    for each in filter(None, entries):
        tools.setdefault(each.name.strip(), each)
    return Listing(tuple(tools.values()), entries.count(None))


def _for_sdk(tool: Listed) -> dict[str, Any]:
    """It needs only the parameters that are to be sent as headers too."""
    schemas = tool.parameters["properties"].items()
    mirrored = {name: each for name, each in schemas if isinstance(each, dict) and "x-mcp-header" in each}
    return {"name": tool.name, "inputSchema": {"type": "object", "properties": mirrored}}


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
