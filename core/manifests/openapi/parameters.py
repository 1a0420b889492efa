"""An operation's inputs as a tool's flat parameters, within a size."""

from pegboard.core.manifests.limits import MAX_EXPANDED
from pegboard.core.manifests.openapi.inputs import Input
from pegboard.core.manifests.openapi.prose import plain
from pegboard.core.manifests.openapi.references import TooLargeError
from pegboard.core.manifests.openapi.schemas import MAX_LEVELS, MAX_NOTE, Schemas
from pegboard.core.operations import Slot
from pegboard.core.tools import Schema

MAX_SCHEMA = 32 << 10  # characters; a tool that would have more loses its deepest levels
_SMALL = 100  # a bound or a short enum always fits
_FILE_NOTE = "The file's content, as text."


class Parameters:
    def __init__(self, schemas: Schemas, operations: int) -> None:
        self._schemas = schemas
        self._allowance = min(MAX_SCHEMA, MAX_EXPANDED // 2 // max(operations, 1))
        self._expanded = 0

    def build(self, inputs: list[Input], is_open: bool) -> tuple[tuple[Slot, ...], Schema]:
        named = _named(inputs)
        properties = {
            argument: _noted(schema, each)
            for (argument, each), schema in zip(named.items(), self._fitted(inputs), strict=True)
        }
        parameters: Schema = {"type": "object", "properties": properties}
        if required := [argument for argument, each in named.items() if each.required]:
            parameters["required"] = required
        if not is_open:  # an argument with nowhere to go must not be dropped in silence
            parameters["additionalProperties"] = False
        slots = [
            Slot(argument, each.place, each.name, each.style, each.explode)
            for argument, each in named.items()
        ]
        return tuple(slots), parameters

    def _fitted(self, inputs: list[Input]) -> list[Schema]:
        """Schemas gain a level in turn, each until it is whole or its next level does not fit."""
        fitted = [self._schemas.convert(each.schema, 0) for each in inputs]
        total = sum(size for _, size in fitted)
        growing = list(range(len(inputs)))
        for levels in range(1, MAX_LEVELS + 1):
            candidates, growing = growing, []
            for place in candidates:
                deeper = self._schemas.convert(inputs[place].schema, levels)
                gain = deeper[1] - fitted[place][1]
                if total + gain <= self._allowance or (levels == 1 and gain <= _SMALL):
                    fitted[place], total = deeper, total + gain
                    growing += [place] if gain else []
        self._expanded += total
        self._expanded += sum(len(each.name) + min(len(each.description), MAX_NOTE) for each in inputs)
        if self._expanded > MAX_EXPANDED:
            message = f"Its references expand to more than {MAX_EXPANDED >> 20} MB."
            raise TooLargeError(message, "Remove the paths that you do not need.")
        return [schema for schema, _ in fitted]


def _named(inputs: list[Input]) -> dict[str, Input]:
    """Of two inputs with one name, the later is named after its place too, as in `body_id`."""
    taken = {each.name for each in inputs}
    named: dict[str, Input] = {}
    for each in inputs:
        argument = each.name
        while argument in named or (argument != each.name and argument in taken):
            argument = f"{'body' if each.place == 'field' else each.place}_{argument}"
        named[argument] = each
    return named


def _noted(schema: Schema, given: Input) -> Schema:
    note = plain(given.description, MAX_NOTE) if given.description else schema.get("description", "")
    if given.style == "file":
        note = f"{_FILE_NOTE} {note}".strip()
    return schema if note == schema.get("description", "") else schema | {"description": note}
