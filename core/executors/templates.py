"""Filling `${VAR}` and `{argument}` into a manifest's text, and keeping the variables' values secret."""

import json
import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, quote_plus

from pegboard.core.errors import PegboardError
from pegboard.core.tools import Arguments, Tool

MAX_OUTPUT = 1 << 20

# What every child inherits. None of it is secret.
BASICS = re.compile(
    r"(?i)PATH|HOME|USER|LOGNAME|SHELL|LANG|LANGUAGE|LC_[A-Z]+|TZ|TMPDIR|TEMP|TMP|XDG_[A-Z]+_(HOME|DIRS?)"
    r"|SYSTEMROOT|SYSTEMDRIVE|COMSPEC|PATHEXT|USERNAME|USERPROFILE|APPDATA|LOCALAPPDATA|PROGRAMFILES"
)
_SLOT = re.compile(r"\$\{(?P<variable>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}|\{(?P<argument>[^{}]+)\}")
_NAMED_AS_SECRET = re.compile(r"(?i)key|token|secret|pass|pin|auth|cred")
_SHORTEST_SECRET = 6  # hiding every "80" or "true" would wreck results


class CallError(PegboardError):
    """A call cannot be made as asked."""


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class Template:
    """The substitutions of one call. It remembers the variables that it read, to hide them afterwards."""

    def __init__(self, tool: Tool, arguments: Arguments, inherited: dict[str, str] | None = None) -> None:
        self.arguments = arguments
        self._inherited = inherited or {}
        self._declared = tool.parameters.get("properties", {})
        self._secrets: dict[str, str] = {}

    def names_in(self, text: str) -> list[str]:
        return [slot["argument"] for slot in _SLOT.finditer(text) if slot["argument"] in self._declared]

    def omitted_in(self, text: str) -> list[str]:
        return [name for name in self.names_in(text) if self.arguments.get(name) is None]

    def is_listed(self, name: str) -> bool:
        """Whether the manifest itself spells out the argument's value."""
        schema = self._declared[name]
        return isinstance(schema, dict) and self.arguments[name] in schema.get("enum", ())

    def fill(self, text: str, write: Callable[[Any], str] = as_text) -> str:
        """One pass, so that neither an argument nor a variable's value is ever expanded."""

        def value_of(slot: re.Match[str]) -> str:
            if slot["variable"]:
                return self._variable(slot["variable"], slot["default"])
            return write(self.arguments[slot["argument"]]) if slot["argument"] in self._declared else slot[0]

        return _SLOT.sub(value_of, text)

    def expand(self, text: str) -> str:
        """Fill in the variables alone."""
        return _SLOT.sub(lambda slot: self.fill(slot[0]) if slot["variable"] else slot[0], text)

    def environment(self, table: dict[str, str]) -> dict[str, str]:
        basics = {name: value for name, value in os.environ.items() if BASICS.fullmatch(name)}
        return basics | self._inherited | {name: self.expand(value) for name, value in table.items()}

    def conceal(self, secret: str, label: str) -> None:
        """Have `hide` put `label` in place of a secret, however it is spelled."""
        self._secrets |= dict.fromkeys(_spellings(secret), label)

    def hide(self, text: str) -> str:
        if not self._secrets:
            return text
        longest_first = sorted(self._secrets, key=len, reverse=True)
        return re.sub("|".join(map(re.escape, longest_first)), lambda found: self._secrets[found[0]], text)

    def output(self, data: bytes | bytearray, encoding: str = "utf-8") -> str:
        """A tool's output as text, cut to the limit. Secrets are still to be hidden."""
        text = data[:MAX_OUTPUT].decode(encoding, errors="replace").removeprefix("\ufeff")
        if len(data) <= MAX_OUTPUT:
            return text.rstrip()
        text = text.rstrip("\ufffd")
        # Half a secret would not be recognised later.
        halves = [n for form in self._secrets for n in range(1, len(form)) if text.endswith(form[:n])]
        return (
            f"{text[: len(text) - max(halves, default=0)]}\n[Cut: the output passed {MAX_OUTPUT >> 20} MB.]"
        )

    def _variable(self, name: str, default: str | None) -> str:
        value = os.environ.get(name)
        if not value and default is not None:
            return default
        if value is None:
            raise CallError(
                f"The environment variable {name} is not set.", "Set it and start Pegboard again."
            )
        bare = value.strip()
        if (
            bare
            and not BASICS.fullmatch(name)
            and (len(bare) >= _SHORTEST_SECRET or _NAMED_AS_SECRET.search(name))
        ):
            self.conceal(bare, f"${{{name}}}")
        return value


def _spellings(secret: str) -> set[str]:
    """How a secret may come back: as it is, in a URL, in JSON or in an error message."""
    raw = os.fsencode(secret)
    in_json = {json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]}
    in_url = {quote(raw), quote(raw, safe=""), quote_plus(raw), quote(raw, safe="!$&'()*+,/:;=?@[]%")}
    escaped = {form.replace("/", "\\/") for form in in_json} | {repr(secret)[1:-1], repr(raw)[2:-1]}
    return {secret, *in_json, *in_url, *escaped}
