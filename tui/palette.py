"""The chat's commands in Textual's command palette."""

from collections.abc import Awaitable, Callable
from functools import partial

from textual.command import DiscoveryHit, Hit, Hits, Provider

from pegboard.tui.commands import COMMANDS, Command


class ChatCommands(Provider):
    async def discover(self) -> Hits:
        for command in COMMANDS.values():
            yield DiscoveryHit(command.about, self._run(command), help=_ways(command))

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for command in COMMANDS.values():
            if score := max(matcher.match(command.about), 2 * matcher.match(command.name)):
                yield Hit(score, matcher.highlight(command.about), self._run(command), help=_ways(command))

    def _run(self, command: Command) -> Callable[[], Awaitable[object]]:
        return partial(self.screen.run_action, f"command('{command.name}')")


def _ways(command: Command) -> str:
    return " · ".join(filter(None, (f"/{command.name}", command.key)))
