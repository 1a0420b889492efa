"""Writing messages as prompt text, each as a pure addition to the one before."""

import re
from collections.abc import Container, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pegboard.core.formats.definitions import dumps, signature
from pegboard.core.formats.frame import Frame
from pegboard.core.formats.markup import TAG, Markup, filled, leading_tag
from pegboard.core.formats.reply import Marks, marks_of
from pegboard.core.formats.syntax import Syntax
from pegboard.core.formats.thought import Opening
from pegboard.core.messages import Definition, Image, Message, Reply, Result, System, User
from pegboard.core.tools import Arguments

_OUR_TAGS = [
    f"<{end}{name}>"
    for name in ("tool_call", "tool_response", "tools", "additional_tools")
    for end in ("", "/")
]
_MORE_NAMES = "More: "  # "if none above fits" would have a model decline those above
Form = Literal["signature", "json"]


class Picture(str):
    """An image, for an engine that can see. As text, it says that the model cannot."""

    image: Image


class Section(Struct, frozen=True):
    """Pieces that are tokenised together, and what they count as."""

    kind: Literal["system", "tools", "chat"]
    pieces: list[str]


class PromptWriter:
    terse = False
    shows_defaults = False
    request_label = ""  # between definitions and the request that they are for

    def __init__(self, frame: Frame, syntax: Syntax, form: Form, specials: Container[str] = ()) -> None:
        self._frame = frame
        self._syntax = syntax
        self._form = form
        # In some vocabularies a turn's tags are ordinary text, so keeping special tokens out is not enough.
        results = frame.results
        turns = (frame.reply_to_user, frame.user_to_reply.plain, results.first, results.end, syntax.opening)
        tags = [*_OUR_TAGS, *(tag for tag in TAG.findall(" ".join(turns)) if tag not in specials)]
        self._turn_tags = re.compile("|".join(map(re.escape, tags)))

    @property
    def can_think(self) -> bool:
        return bool(self._frame.user_to_reply.thinking)

    def reply_opening(
        self, previous: Message | None = None, *, calling: bool = False, thinking: bool = False
    ) -> Markup:
        opening = self._opening(previous, calling=calling)
        return Markup((thinking and opening.thinking) or opening.plain)

    def reply_marks(
        self, previous: Message | None = None, *, calling: bool = False, thinking: bool = False
    ) -> Marks:
        """What divides the reply that follows that opening."""
        opening, thought = self._opening(previous, calling=calling), self._frame.thought
        marks = replace(
            marks_of(self._syntax),
            prose_lead=lead if (lead := self._prose_lead(previous)).strip() else "",
            ends=tuple(
                filter(None, map(leading_tag, (self._frame.reply_to_user, self._frame.results.first)))
            ),
        )
        if thought and thinking and opening.thinking:
            return replace(marks, thought_end=thought.end.strip())
        if thought and opening.may_think and not calling:
            return replace(marks, thought_start=thought.start.strip("\n"), thought_end=thought.end.strip())
        return marks

    def sections(self, message: Message, previous: Message | None, place: int = 0) -> list[Section]:
        """A message begins by closing `previous`, so a sampled reply needs nothing added to it.

        A result's `place` is that of its call in their reply.
        """
        match message:
            case System():
                return [*self._head(message), *self._rehearsed(message)]
            case User():
                return self._user(message, previous)
            case Reply():
                opening = self.reply_opening(previous, calling=bool(message.calls))
                return [Section("chat", [opening, *self._reply(message, self._prose_lead(previous))])]
            case Result():
                return self._result(message, max(place, isinstance(previous, Result)))

    def opens_alike(self, one: Message | None, other: Message | None) -> bool:
        """Whether a message is written the same after either."""
        if isinstance(one, System) and isinstance(other, System):
            return self._after_head(one) == self._after_head(other)
        return type(one) is type(other)

    def definition(self, definition: Definition) -> list[str]:
        as_json = self._form == "json"
        text = (
            dumps(self._syntax.tool_json(definition))
            if as_json
            else signature(definition, terse=self.terse, defaults=self.shows_defaults)
        )
        pieces = [self.inert(text)]
        for example in definition.examples:
            pieces += self._example(
                example.ask, self._example_call(definition.alias, example.arguments or {})
            )
        return pieces

    def listing(self, definitions: Sequence[Definition]) -> list[str]:
        return ["Tools:\n", *self._definitions(definitions), "\n\n"]

    def tagged(self, definitions: Sequence[Definition]) -> list[str]:
        """A listing as most templates write one."""
        return ["<tools>\n", *self._definitions(definitions), "\n</tools>", "\n\n"]

    def offering(self, message: User) -> list[str]:
        """The tools that stand before a request."""
        listing = self.listing(message.definitions) if message.definitions else []
        return [*listing, *(f"{line}\n\n" for line in self.naming(message))]

    def naming(self, message: User) -> list[str]:
        """The line that lists the offer's second tier, if it has one."""
        names = ", ".join(self.inert(each.alias) for each in message.named)
        return [f"{_MORE_NAMES}{names}"] if names else []

    def inert(self, text: str) -> str:
        return self._turn_tags.sub(lambda tag: f"{tag[0][0]} {tag[0][1:]}", text)

    def _opening(self, previous: Message | None, *, calling: bool) -> Opening:
        return self._frame.results.to_reply if isinstance(previous, Result) else self._frame.user_to_reply

    def _prose_lead(self, previous: Message | None) -> str:
        return self._frame.prose_lead

    def _before_request(self, previous: Message | None) -> str:
        frame = self._frame
        if isinstance(previous, Result) and not frame.results_are_the_users:  # its turn was stopped
            return frame.results.to_reply.plain + frame.prose_lead + frame.reply_to_user
        return self._after_head(previous) if isinstance(previous, System) else frame.reply_to_user

    def _example(self, ask: str, call: list[str]) -> list[str]:
        return [f"\nExample: {self.inert(dumps(ask))} -> ", *call]

    def _example_call(self, alias: str, arguments: Arguments) -> list[str]:
        return self._call_pieces([(alias, arguments)])

    def _system_text(self, head: System) -> str:
        return f"{head.text}\n\n{self.inert(head.instructions)}" if head.instructions else head.text

    def _head(self, head: System) -> list[Section]:
        start = Section("system", [Markup(self._frame.start), self._system_text(head)])
        return [start, *self._instructions(head)] if head.has_tools else [start]

    def _rehearsed(self, head: System) -> list[Section]:
        pairs = zip(head.rehearsal, (replace(head, rehearsal=()), *head.rehearsal), strict=False)
        return [Section("system", each.pieces) for pair in pairs for each in self.sections(*pair)]

    def _after_head(self, head: System) -> str:
        """What opens the first request."""
        return self._frame.reply_to_user if head.rehearsal else self._frame.system_to_user

    def _instructions(self, message: System) -> list[Section]:
        shape = self._syntax.write_all([("tool_name", {"parameter": "value"})])
        return [
            Section("system", ["\n\nTo use a tool, write:\n", *shape]),
            Section(
                "tools", ["\n\n", *self.listing(message.definitions)[:-1]] if message.definitions else []
            ),
        ]

    def _user(self, message: User, previous: Message | None) -> list[Section]:
        lead = [Markup(self._before_request(previous)), *(self.inert(note) + "\n" for note in message.notes)]
        sections = [Section("chat", lead)]
        if offering := self.offering(message):
            sections += [Section("tools", [*offering, self.request_label])]
        attachment = message.attachment + "\n\n" if message.attachment else ""
        space = (
            " " if message.definitions and self.request_label else ""
        )  # it is part of the first word's token
        if message.images:
            sections.append(Section("chat", self._pictures(message.images)))
        return [
            *sections,
            Section("chat", [space + self.inert(message.background + attachment + message.text)]),
        ]

    def _pictures(self, images: Sequence[Image]) -> list[str]:
        pictures = [Picture(self.inert(image.unseen) + "\n") for image in images]
        for picture, image in zip(pictures, images, strict=True):
            picture.image = image
        return list(pictures)

    def _reply(self, message: Reply, lead: str) -> list[str]:
        syntax = self._syntax
        if not message.calls:
            return [Markup(lead), self.inert(message.text)]
        prose = syntax.gap
        if message.text and syntax.after_prose is not None:
            prose = self.inert(message.text) + syntax.after_prose
        calls = self._call_pieces([(call.alias, call.arguments) for call in message.calls])
        return [Markup(lead if syntax.opening else ""), prose, *calls]

    def _result(self, message: Result, place: int) -> list[Section]:
        content = [*self._pictures(message.images), self.inert(message.content)]
        if not (listing := self._definitions(message.definitions)):
            return self._as_result([Section("chat", content)], message, place)
        if own_form := self._syntax.added_tools:
            tools = [Markup("\n" * any(content) + own_form[0]), *listing, Markup(own_form[1])]
            return self._as_result([Section("chat", content), Section("tools", tools)], message, place)
        # A small model answers from what it read last, and would report a definition as done.
        inside = [
            Section("tools", self.listing(message.definitions)),
            Section("chat", ["Result:\n", *content]),
        ]
        return self._as_result(inside, message, place)

    def _as_result(self, inside: list[Section], message: Result, place: int) -> list[Section]:
        results, alias = self._frame.results, message.call.alias
        if results.is_quoted:
            inside = [Section(each.kind, list(map(_escaped, each.pieces))) for each in inside]
        start = filled(results.later if place else results.first, self.inert(alias), place)
        if inside[0].kind == "chat":
            start, inside = start + inside[0].pieces, inside[1:]
        return [
            Section("chat", start),
            *inside,
            Section("chat", filled(results.end, self.inert(alias), place)),
        ]

    def _definitions(self, definitions: Sequence[Definition]) -> list[str]:
        return [piece for each in definitions for piece in ("\n", *self.definition(each))][1:]

    def _call_pieces(self, calls: list[tuple[str, dict[str, object]]]) -> list[str]:
        pieces = self._syntax.write_all(calls)
        return [piece if isinstance(piece, Markup) else self.inert(piece) for piece in pieces]


def _escaped(piece: str) -> str:
    return piece if isinstance(piece, Picture | Markup) else dumps(piece)[1:-1]
