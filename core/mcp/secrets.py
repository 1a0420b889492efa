"""A server's variables, and the secrets that people paste into their configs."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from pegboard.core.tools import Server
from pegboard.core.variables import NAMED_AS_SECRET, SHORTEST_SECRET, Variables

_TOKEN = r"[\w.+/=~%-]+"
_IN_WORDS = re.compile(rf"(?:--?|[?&])(?P<name>[\w-]+)[= ](?P<value>{_TOKEN})|://[^/:@ ]*:(?P<word>[^/@ ]+)@")
_SCHEME = re.compile(r"(?i)^(bearer|basic|token) +")


class ServerVariables(Variables):
    def __init__(self, server: Server, inherited: Mapping[str, str] | None = None) -> None:
        super().__init__(inherited)
        self.conceal_named(server.env | server.headers | {"client_secret": server.client_secret})
        self.conceal_named(dict(_in_words(" ".join([*server.argv[1:], server.url]))))

    def conceal_named(self, table: Mapping[str, str]) -> None:
        for name, text in table.items():
            value = _SCHEME.sub("", text.strip())
            is_pasted = "${" not in value and len(value) >= SHORTEST_SECRET and not _is_path(value)
            if is_pasted and (NAMED_AS_SECRET.search(name) or name.lower() == "cookie"):
                self.conceal(value, "[hidden]")
            self._conceal_password(value)

    def value(self, name: str, default: str | None = None) -> str:
        folder = Path.cwd()
        places = {
            "workspaceFolder": str(folder),
            "workspaceRoot": str(folder),
            "workspaceFolderBasename": folder.name,
            "userHome": str(Path.home()),
            "pathSeparator": os.sep,
        }
        value = places[name] if name in places else super().value(name, default)
        self._conceal_password(value)
        return value

    def _is_secret(self, name: str, value: str, default: str | None) -> bool:
        """Servers are told folders and settings this way too, and their results repeat them."""
        if _is_path(value) or (default and not NAMED_AS_SECRET.search(name)):
            return False
        return super()._is_secret(name, value, default)

    def _conceal_password(self, url: str) -> None:
        if (found := _IN_WORDS.search(url)) and found["word"] and "${" not in found["word"]:
            self.conceal(f":{found['word']}@", ":[hidden]@")


def describe_server(server: Server) -> str:
    """What it starts or contacts, as its config has it, but for pasted secrets."""
    hide = ServerVariables(server).hide
    if server.url:
        return hide(server.url + "".join(f" [{name}: {value}]" for name, value in server.headers.items()))
    env = "".join(f"{name}={shlex.quote(value)} " for name, value in server.env.items())
    notes = {"in": server.cwd, "with the variables of": server.env_file}
    tail = shlex.join(server.argv[1:]) + "".join(f" ({key} {each})" for key, each in notes.items() if each)
    return f"{hide(env)}{shlex.quote(server.argv[0])} {hide(tail)}".strip()


def _in_words(text: str) -> Iterator[tuple[str, str]]:
    for at, found in enumerate(_IN_WORDS.finditer(text)):
        yield (f"{found['name']} {at}", found["value"]) if found["name"] else (str(at), found[0])


def _is_path(value: str) -> bool:
    return os.path.isabs(value) and os.path.exists(value)  # noqa: PTH110, PTH117
