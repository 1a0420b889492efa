"""Following the references inside a document, within limits. Nothing is ever fetched."""

from typing import Any

from pegboard.core.manifests.limits import MAX_DEPTH, MAX_VISITS, ManifestError
from pegboard.core.schemas.loose import Table, table
from pegboard.core.schemas.merging import Resolver
from pegboard.core.text import one_line


class TooLargeError(ManifestError):
    """The whole document is refused, and not just one operation."""


class References(Resolver):
    def __init__(self, document: Table) -> None:
        super().__init__(document)
        self._visits = 0

    def visit(self, count: int) -> None:
        self._visits += count
        if self._visits > MAX_VISITS:
            message = f"Its references expand to more than {MAX_VISITS:,} parts."
            raise TooLargeError(message, "Remove the paths that you do not need.")

    def follow(self, node: Any) -> Table:
        """A path, parameter, body or security scheme, which cannot be used unless the document holds it."""
        found = table(node)
        for _ in range(MAX_DEPTH):
            if not isinstance(reference := found.get("$ref"), str):
                return found
            if not isinstance(target := self.target(reference), dict):
                hint = "Correct it." if reference.startswith("#") else "Bundle the document into one file."
                raise ManifestError(
                    f"It refers to {one_line(reference, 80)}, which is not in the file.", hint
                )
            self.visit(len(target))
            found = target | {key: value for key, value in found.items() if key != "$ref"}
        raise ManifestError("Its references go round in a circle.", "Correct them.")
