"""Expanding `${VAR}` in a manifest's text, and keeping the values secret."""

import json
import os
import re
from collections.abc import Mapping
from urllib.parse import quote, quote_plus

from pegboard.core.errors import PegboardError

# What every child inherits. None of it is secret.
BASICS = re.compile(
    r"(?i)PATH|HOME|USER|LOGNAME|SHELL|LANG|LANGUAGE|LC_[A-Z]+|TZ|TMPDIR|TEMP|TMP|XDG_[A-Z]+_(HOME|DIRS?)"
    r"|SYSTEMROOT|SYSTEMDRIVE|COMSPEC|PATHEXT|USERNAME|USERPROFILE|APPDATA|LOCALAPPDATA|PROGRAMFILES"
)
VARIABLE = re.compile(r"\$\{(?P<variable>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}")
NAMED_AS_SECRET = re.compile(r"(?i)key|token|secret|pass|pin|auth|cred")
SHORTEST_SECRET = 6  # hiding every "80" or "true" would wreck results


class CallError(PegboardError):
    """A call cannot be made as asked."""


class Variables:
    """It remembers the variables that it read, to hide them afterwards."""

    def __init__(self, inherited: Mapping[str, str] | None = None) -> None:
        self._inherited = dict(inherited or {})
        self._secrets: dict[str, str] = {}

    def expand(self, text: str) -> str:
        return VARIABLE.sub(lambda slot: self.value(slot["variable"], slot["default"]), text)

    def value(self, name: str, default: str | None = None) -> str:
        value = os.environ.get(name)
        if not value and default is not None:
            return default
        if value is None:
            raise CallError(
                f"The environment variable {name} is not set.", "Set it and start Pegboard again."
            )
        if (bare := value.strip()) and not BASICS.fullmatch(name) and self._is_secret(name, bare, default):
            self.conceal(bare, f"${{{name}}}")
        return value

    def environment(self, table: Mapping[str, str]) -> dict[str, str]:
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

    def _is_secret(self, name: str, value: str, default: str | None) -> bool:
        return len(value) >= SHORTEST_SECRET or bool(NAMED_AS_SECRET.search(name))


def _spellings(secret: str) -> set[str]:
    """How a secret may come back: as it is, in a URL, in JSON or in an error message."""
    raw = os.fsencode(secret)
    in_json = {json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]}
    in_url = {quote(raw), quote(raw, safe=""), quote_plus(raw), quote(raw, safe="!$&'()*+,/:;=?@[]%")}
    escaped = {form.replace("/", "\\/") for form in in_json} | {repr(secret)[1:-1], repr(raw)[2:-1]}
    return {secret, *in_json, *in_url, *escaped}
