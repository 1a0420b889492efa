"""The one way to run a tool: deny rules, validation, trust, approval, then the call."""

import asyncio
import fnmatch
from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pegboard.core.agent.approvals import Approvals
from pegboard.core.catalogue.catalogue import Catalogue
from pegboard.core.config import Config
from pegboard.core.errors import PegboardError
from pegboard.core.executors.executor import Executor, describe
from pegboard.core.manifests.scripts import current_digest, file_beside
from pegboard.core.manifests.selection import selected_text
from pegboard.core.text import well_formed
from pegboard.core.tools import (
    Answer,
    Approval,
    Approver,
    Arguments,
    Command,
    Outcome,
    Plugin,
    SubAgent,
    Tool,
)

_MOST_RUNS_SHOWN = 200


class _Refusal(PegboardError):
    """The call is not made."""


class Supplies(Struct, frozen=True):
    """What a chat provides for a call."""

    results: Arguments = {}  # what its references stand for, by parameter
    sub_agent: Callable[[Tool, Arguments], Awaitable[Outcome]] | None = None


NO_SUPPLIES = Supplies()


def _refused(error: PegboardError) -> Outcome:
    return Outcome(False, well_formed(f"{error.message} {error.hint}".strip()))


class ToolRunner:
    def __init__(self, config: Config, catalogue: Catalogue, approver: Approver | None) -> None:
        """With no `approver` there is nobody to ask, and the answer is no."""
        self._config = config
        self._catalogue = catalogue
        self._approver = approver
        self._approvals = Approvals(config.folders.config / "approvals.json")
        self._executor = Executor(config.offline)
        self._asking = asyncio.Lock()
        # Only * is special in a rule, because names may hold ? and [.
        self._deny = [
            r.strip().casefold().replace("[", "[[]").replace("?", "[?]") for r in config.settings.deny
        ]

    def is_denied(self, tool: Tool) -> bool:
        return any(
            fnmatch.fnmatchcase(tool.id.casefold(), rule) or tool.plugin.casefold() == rule
            for rule in self._deny
        )

    async def run(self, tool: Tool, arguments: Arguments, supplies: Supplies = NO_SUPPLIES) -> Outcome:
        """A refusal or a failure is an outcome. Cancelling ends whatever was started."""
        try:
            tool, plugin = self._as_installed(tool)
            await asyncio.to_thread(self._validate, tool, arguments)
            async with self._asking:
                digest = await self._approve(tool, plugin, arguments, supplies)
        except PegboardError as error:
            return _refused(error)
        if isinstance(tool.action, SubAgent) and supplies.sub_agent:
            return await supplies.sub_agent(tool, arguments)
        return await self._execute(tool, plugin, arguments | supplies.results, digest)

    async def read(self, tool: Tool, arguments: Arguments) -> Outcome:
        """Run a tool that nobody called, for its values. Only one that needs no question runs."""
        try:
            tool, plugin = self._as_installed(tool)
            if tool.effect != "read":
                raise _Refusal(f'{tool.id} does not have effect = "read".')
            digest = await asyncio.to_thread(current_digest, plugin)
            if not (self._config.yes or plugin.bundled or self._approvals.find(plugin.path, digest)):
                raise _Refusal(f"The plugin {plugin.name} is not trusted yet.")
            await asyncio.to_thread(self._validate, tool, arguments)
        except PegboardError as error:
            return _refused(error)
        return await self._execute(tool, plugin, arguments, digest)

    async def _execute(self, tool: Tool, plugin: Plugin, arguments: Arguments, digest: str) -> Outcome:
        words = tool.action.argv if isinstance(tool.action, Command) else ()
        scripts = {word: file for word in words if (file := file_beside(plugin.path.parent, word))}
        outcome = await self._executor.run(tool, arguments, digest, scripts)
        if outcome.data is None:
            return outcome
        summary, display = (selected_text(each, outcome.data) for each in (tool.summary, tool.display))
        return replace(outcome, summary=summary, display=display)

    async def aclose(self) -> None:
        await self._executor.aclose()

    def _as_installed(self, tool: Tool) -> tuple[Tool, Plugin]:
        """The manifest may have changed since the tool was offered, and trust is in the present one."""
        if self.is_denied(tool):
            raise _Refusal(f"{tool.id} is denied by a rule in {self._config.folders.settings}.")
        plugin = self._catalogue.plugins.get(tool.plugin)
        current = plugin and next((each for each in plugin.tools if each.name == tool.name), None)
        if not plugin or not current:
            raise _Refusal(f"{tool.id} is no longer installed.")
        return current, plugin

    def _validate(self, tool: Tool, arguments: Arguments) -> None:
        from pegboard.core.manifests.schemas import argument_fault, schema_fault

        if fault := schema_fault(tool.parameters):
            raise _Refusal(f"{tool.id} has a faulty schema: {fault}.", "Correct its manifest.")
        ids = {name: "" for name in tool.references if name in arguments}  # `call` passes the value itself
        if fault := argument_fault(tool.parameters, arguments | ids):
            raise _Refusal(f"Invalid arguments: {fault}")

    async def _approve(self, tool: Tool, plugin: Plugin, arguments: Arguments, supplies: Supplies) -> str:
        """Returns the digest of the version that may run."""
        while True:
            digest = await asyncio.to_thread(current_digest, plugin)
            if self._config.yes or (plugin.bundled and tool.effect == "read"):
                return digest
            grant = self._approvals.find(plugin.path, digest)
            if not grant and not plugin.bundled:
                await self._ask("trust", tool, plugin, arguments)
                await asyncio.to_thread(self._approvals.grant, plugin.path, digest)
                continue  # a script may have changed while the question was open
            if tool.effect == "read" or (grant and tool.name in grant.always and not tool.always_ask):
                return digest
            preview = await self._preview(tool, arguments | supplies.results)
            if await self._ask("call", tool, plugin, arguments, preview) == "always" and not tool.always_ask:
                await asyncio.to_thread(self._approvals.grant, plugin.path, digest, (tool.name,))
            if digest == await asyncio.to_thread(current_digest, plugin):
                return digest

    async def _preview(self, tool: Tool, arguments: Arguments) -> str:
        if not (tool.preview and self._approver):
            return ""
        if not (source := tool.find(tool.preview, self._catalogue.tools)):
            raise _Refusal(f"{tool.id} was not run: there is no tool {tool.preview} to preview it.")
        if not (outcome := await self.read(source, arguments)).ok:
            raise _Refusal(outcome.content)
        return outcome.display or outcome.content

    async def _ask(
        self,
        kind: Literal["trust", "call"],
        tool: Tool,
        plugin: Plugin,
        arguments: Arguments,
        preview: str = "",
    ) -> Answer:
        need = f"the plugin {plugin.name} is not trusted yet" if kind == "trust" else "it needs approval"
        if self._approver is None:
            hint = "Run this in a terminal to be asked, or pass --yes."
            raise _Refusal(f"{tool.id} was not run: {need}.", hint)
        covered = (tool, *plugin.tools) if kind == "trust" else (tool,)
        runs = list(dict.fromkeys(describe(each.action) for each in covered if each.action))
        if len(runs) > _MOST_RUNS_SHOWN:
            runs[_MOST_RUNS_SHOWN:] = [f"and {len(runs) - _MOST_RUNS_SHOWN:,} more, in the manifest"]
        answer = await self._approver(Approval(kind, tool, arguments, str(plugin.path), tuple(runs), preview))
        if answer not in ("once", "always"):
            raise _Refusal(f"{tool.id} was not run: the user denied it.")
        return answer
