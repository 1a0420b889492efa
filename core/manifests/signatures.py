"""What a script's text says about its functions."""

import ast
import functools
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from pegboard.core.manifests.annotations import Annotations, Member, top_level
from pegboard.core.manifests.documents import read_bytes
from pegboard.core.manifests.keys import suggest
from pegboard.core.manifests.limits import ManifestError
from pegboard.core.text import well_formed
from pegboard.core.tools import Schema

if TYPE_CHECKING:
    from docstring_parser import Docstring

_Definition = ast.FunctionDef | ast.AsyncFunctionDef


class Function:
    def __init__(self, definition: _Definition, names: dict[str, ast.AST]) -> None:
        self._definition = definition
        self._names = names

    def description(self) -> str:
        """The docstring, without its sections on arguments and results."""
        prose = self._docstring and self._docstring.description
        return " ".join((prose or "").split())

    def parameters(self) -> Schema:
        signature = self._definition.args
        positional = signature.posonlyargs + signature.args
        defaults = [None] * (len(positional) - len(signature.defaults)) + signature.defaults
        pairs = [*zip(positional + signature.kwonlyargs, defaults + signature.kw_defaults, strict=True)]
        if signature.posonlyargs and defaults[0] is None:
            message = f"{self._definition.name} takes `{positional[0].arg}` by position only."
            raise ManifestError(message, "Remove the `/`: arguments are passed as keywords.")
        notes = (
            {each.arg_name: each.description for each in self._docstring.params} if self._docstring else {}
        )
        return Annotations(self._names).object_of(
            Member(each.arg, each.annotation, default is None, default, notes.get(each.arg) or "")
            for each, default in pairs[len(signature.posonlyargs) :]
        )

    @functools.cached_property
    def _docstring(self) -> "Docstring | None":
        if not (text := ast.get_docstring(self._definition)):
            return None
        from docstring_parser import parse

        # The parser takes the margin from the lines after the first, which may all belong to a section.
        return parse("\n" + well_formed(text))


class Script:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.is_missing = False
        self._fault = ""
        self._module = ast.Module([], [])
        try:
            with warnings.catch_warnings(action="ignore"):  # of bad escapes, which would spoil the screen
                self._module = ast.parse(self._content())
        except SyntaxError as error:
            self._fault = f"{path.name}, line {error.lineno or 1}: {error.msg}."
        except (ValueError, RecursionError, MemoryError, ManifestError) as error:
            self._fault = f"{path.name} cannot be read as Python: {str(error).rstrip('.')}."
        self._names = top_level(self._module.body)

    def function(self, name: str) -> Function | None:
        """None if it may exist with no `def` here. Raises `ManifestError` if it cannot be called."""
        if self._fault:
            raise ManifestError(self._fault, "Correct the script.")
        if isinstance(definition := self._names.get(name), _Definition):
            return Function(definition, self._names)
        if self.is_missing or not self._bound.isdisjoint((name, "*")):
            return None
        defined = [each for each, node in self._names.items() if isinstance(node, _Definition)]
        hint = suggest(name, defined) or f"Add `def {name}` to it."
        raise ManifestError(f"{self._path.name} has no function {name}.", hint)

    def _content(self) -> bytes:
        self.is_missing = not os.path.isfile(self._path)  # noqa: PTH113
        return b"" if self.is_missing else read_bytes(self._path)

    @functools.cached_property
    def _bound(self) -> set[str | None]:
        nodes = ast.walk(self._module)
        return {getattr(node, field, None) for node in nodes for field in ("name", "asname", "id")}
