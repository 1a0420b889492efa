"""The user's allow, ask and deny rules."""

from typing import Literal

from pegboard.core.config import Settings
from pegboard.core.text import fits

Rule = Literal["deny", "ask", "allow"]
RULES: tuple[Rule, ...] = ("deny", "ask", "allow")


def rule_for(settings: Settings, plugin: str, name: str = "*") -> Rule | None:
    """Deny wins. Between the others the narrower rule does, and then `ask`."""
    if not (settings.deny or settings.ask or settings.allow):
        return None
    deny, ask, allow = (_narrowest(getattr(settings, rule), plugin, name) for rule in RULES)
    if deny is not None:
        return "deny"
    if ask is not None and (allow is None or ask >= allow):
        return "ask"
    return None if allow is None else "allow"


def _narrowest(patterns: tuple[str, ...], plugin: str, name: str) -> int | None:
    whole = (
        f"{each}.*" if each.casefold() == plugin.casefold() else each for each in map(str.strip, patterns)
    )
    met = (each for each in whole if fits(each, f"{plugin}.{name}"))
    return max((len(each.replace("*", "")) + ("*" not in each) for each in met), default=None)
