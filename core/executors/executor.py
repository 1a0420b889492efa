"""Running a tool of any kind, within its time limit and with its secrets hidden."""

import asyncio
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from pegboard.core.config import inherited_variables
from pegboard.core.errors import PegboardError
from pegboard.core.executors.children import Children
from pegboard.core.executors.command import run_command
from pegboard.core.executors.functions import Hosts
from pegboard.core.executors.templates import Template
from pegboard.core.text import well_formed
from pegboard.core.tools import Action, Arguments, Command, Http, Outcome, Python, SubAgent, Tool

if TYPE_CHECKING:
    from pegboard.core.egress.client import Egress


def describe(action: Action) -> str:
    """What an action starts or contacts, as its manifest has it."""
    if isinstance(action, Http):
        headers = "".join(f" [{name}: {value}]" for name, value in action.headers.items())
        return f"{action.method} {action.url}{headers}"
    if isinstance(action, SubAgent):
        return f"a sub-agent with {', '.join(filter(None, (*action.tools, action.finish)))}"
    env = "".join(f"{name}={shlex.quote(value)} " for name, value in action.env.items())
    if isinstance(action, Python):
        return f"{env}python {action.script}:{action.function}"
    return env + shlex.join(action.argv)


class Executor:
    def __init__(self, offline: bool) -> None:
        self._offline = offline
        self._children = Children()
        self._hosts = Hosts(self._children)
        self._egress: Egress | None = None

    async def run(self, tool: Tool, arguments: Arguments, digest: str, scripts: dict[str, Path]) -> Outcome:
        """`digest` tells versions of the plugin apart; `scripts` maps a command's words to its files."""
        template = Template(tool, arguments, inherited_variables(self._offline))
        try:
            async with asyncio.timeout(tool.timeout):
                outcome = await self._dispatch(tool, template, digest, scripts)
        except TimeoutError:
            outcome = Outcome(False, f"{tool.id} timed out after {tool.timeout:g} s and was stopped.")
        except PegboardError as error:
            outcome = Outcome(False, f"{error.message} {error.hint}".strip())
        except Exception as error:  # whatever one tool does, the chat goes on
            outcome = Outcome(False, f"{tool.id} failed: {type(error).__name__}: {error}")
        content = well_formed(template.hide(outcome.content)) or "Done, with no output."
        return Outcome(outcome.ok, content, parsed(content) if outcome.ok else None)

    async def aclose(self) -> None:
        await self._hosts.aclose()
        await self._children.aclose()
        if self._egress:
            await self._egress.aclose()

    async def _dispatch(
        self, tool: Tool, template: Template, digest: str, scripts: dict[str, Path]
    ) -> Outcome:
        match tool.action:
            case Command() as command:
                return await run_command(command, template, scripts, self._children)
            case Python() as python:
                return await self._hosts.run(python, template, digest)
            case Http() as http:
                from pegboard.core.egress.client import Egress  # httpx is slow to import
                from pegboard.core.executors.web import run_http

                self._egress = self._egress or Egress(self._offline)
                return await run_http(http, template, self._egress)
            case SubAgent():
                return Outcome(False, f"{tool.id} is a sub-agent, so it needs a model. Use `pegboard ask`.")
            case None:
                return Outcome(False, f"{tool.id} has no way to run.")


def parsed(content: str) -> Any:
    try:
        return msgspec.json.decode(content)
    except (msgspec.DecodeError, RecursionError):
        return None
