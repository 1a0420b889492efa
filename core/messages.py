"""A chat as model-neutral messages. They are stored as they stand, so fields are only ever added."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from pegboard.core.images import Image as Image
from pegboard.core.text import one_line
from pegboard.core.tools import Arguments, Example, Schema

Cue = Literal["", "possible", "likely", "again"]  # the last is "likely", after a turn that made a call


class Definition(Struct, frozen=True, omit_defaults=True):
    """A tool as a model is shown it, kept whole so that a chat outlives its plugins."""

    plugin: str
    name: str
    alias: str  # the name that the model writes
    description: str
    parameters: Schema
    examples: tuple[Example, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.plugin}.{self.name}"


class Name(Struct, frozen=True):
    """A tool of which a model is shown no more than that."""

    plugin: str
    name: str
    alias: str

    @property
    def id(self) -> str:
        return f"{self.plugin}.{self.name}"


class Call(Struct, frozen=True):
    plugin: str
    name: str
    alias: str
    arguments: Arguments

    @property
    def id(self) -> str:
        return f"{self.plugin}.{self.name}"


def call_to(alias: str, arguments: Arguments, tools: Iterable[Definition]) -> Call:
    """It has no plugin if none of `tools` goes by that name."""
    if tool := next((each for each in tools if each.alias == alias), None):
        return Call(tool.plugin, tool.name, alias, arguments)
    return Call("", name := one_line(alias, 140), name, arguments)


class _Message(Struct, frozen=True, omit_defaults=True, tag_field="role"):
    pass


class User(_Message, frozen=True, tag="user"):
    text: str
    attachment: str = ""
    definitions: tuple[Definition, ...] = ()  # read just before the text
    notes: tuple[str, ...] = ()  # for the model alone, such as the date
    cue: Cue = ""  # how likely the model is told that the tools on offer are
    also_offered: tuple[str, ...] = ()  # the aliases of those that it has read before
    images: tuple[Image, ...] = ()
    remembered: tuple[str, ...] = ()  # facts from the user's memory that bear on it
    named: tuple[Name, ...] = ()  # further tools, listed after the definitions

    @property
    def background(self) -> str:
        """The facts, as they are read between the tools and the request."""
        lines = "".join(f"- {fact}\n" for fact in self.remembered)
        return f"Background about me, to take into account where it matters:\n{lines}\n" if lines else ""


class Reply(_Message, frozen=True, tag="assistant"):
    text: str = ""
    calls: tuple[Call, ...] = ()
    awaiting: Call | None = None  # a call that the text asks the user to complete
    thinking: str = ""


class Result(_Message, frozen=True, tag="tool"):
    call: Call
    ok: bool
    content: str
    continues_at: int | None = None  # where the next page starts, if the content is only a page
    definitions: tuple[Definition, ...] = ()  # tools that the result brought in
    id: str = ""  # by which a later call takes it
    unlocked: tuple[str, ...] = ()  # tool ids
    summary: str = ""  # what the model reads instead of the content
    display: str = ""
    sources: tuple[str, ...] = ()  # the plugins that it may quote: a sub-agent's, or a failed run's own
    cue: Cue = ""  # for the tools that it brought in
    also_offered: tuple[str, ...] = ()
    request: str = ""  # which the model reads again after them
    images: tuple[Image, ...] = ()


class System(_Message, frozen=True, tag="system"):
    """The head of the prompt, frozen when the chat starts."""

    text: str
    definitions: tuple[Definition, ...] = ()
    teaches_calls: bool = False  # even though it defines no tool
    prompt: str = "brief"  # the name of its wording
    rehearsal: tuple[User | Reply | Result, ...] = ()  # an exchange that shows how tools are used
    persona: str = ""  # the chat's own words, which the text starts with
    instructions: str = ""  # from the working folder, read after the text

    @property
    def standing(self) -> tuple[Definition, ...]:
        """Every tool that it defines. The last of the rehearsal's is made up."""
        first = self.rehearsal[0] if self.rehearsal else None
        return (*self.definitions, *(first.definitions[:-1] if isinstance(first, User) else ()))

    @property
    def has_tools(self) -> bool:
        return bool(self.definitions or self.teaches_calls)


Message = System | User | Reply | Result
