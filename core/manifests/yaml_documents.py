"""Reading YAML safely, and with no surprises: `no`, `on`, `12:30` and `0123` stay text."""

import re
from typing import Any

import yaml

from pegboard.core.manifests.limits import MAX_ALIASED, MAX_DEPTH, ManifestError, too_deep

_PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [
            (f"tag:yaml.org,2002:{tag}", re.compile(rf"(?:{form})\Z")) for tag, form in _PLAIN_VALUES.items()
        ]
    }


def load(text: str) -> Any:
    try:
        _measure(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        reason = ", ".join(filter(None, (error.context, error.problem)))
        hint = "Indent with spaces, and quote text that holds a colon or a brace."
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise ManifestError(f"Not valid YAML: {reason}.", hint, line) from error
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # a tag on the wrong value
        raise ManifestError(f"Not valid YAML: {str(error).splitlines()[0]}.") from error


def _measure(text: str) -> None:
    """Refuse deep nesting and aliases that multiply, before anything is built."""
    sizes: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    size = aliased = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 8
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, size))
            sizes[event.anchor] = MAX_ALIASED + 1  # an alias inside its own anchor has no end
            size += 8
            if len(unclosed) > MAX_DEPTH:
                raise too_deep()
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = unclosed.pop()
            sizes[anchor] = size - start
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
            aliased += sizes.get(event.anchor, 0)
            if aliased > MAX_ALIASED:
                raise ManifestError(f"Its aliases expand to more than {MAX_ALIASED >> 20} MB.", "Use fewer.")
