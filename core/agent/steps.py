"""The values that a turn is made of."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from pegboard.core.config import PromptName
from pegboard.core.engine.conversation import Expectation
from pegboard.core.events import OfferedTool
from pegboard.core.messages import Call, Cue, Definition, Image, Result, User
from pegboard.core.models.registry import Layout, Mode
from pegboard.core.retrieval.ranking import Hit, Ranking
from pegboard.core.text import one_line
from pegboard.core.tools import Arguments, Tool


class Setup(Struct, frozen=True):
    """How tools reach the model in one chat."""

    mode: Mode
    layout: Layout = "append"
    prompt: PromptName = "example"
    lean: float = 0
    system: str | None = None  # in place of the prompt's own first words
    persona: str = ""  # the chat's own choice, in place of `system`
    instructions: str = ""  # those of the working folder
    search: bool = True
    budget: int | None = None  # tokens of definitions a turn; None fits it to the reading speed
    # Of a sub-agent:
    within: tuple[str, ...] = ()  # the sub-agents that this chat runs in, outermost first
    max_replies: int | None = None  # the last of them is in words
    finish: str | None = None  # the tool that its last result is handed to
    fixed: Arguments = {}  # values that its calls must have


class Request(Struct, frozen=True):
    text: str
    attachment: str = ""
    search: bool = False  # go through search_tools, whatever retrieval says
    tool: str | None = None  # the user's own pick
    draft: bool = False  # still being typed, so no tool may run for it
    images: tuple[Image, ...] = ()

    @property
    def in_short(self) -> str:
        return one_line(self.text, 400)


class Step(Struct, frozen=True):
    """One reply: what it may be, and who decided that."""

    expectation: Expectation
    chosen_by: Literal["model", "retrieval", "user"] = "model"
    call: Call | None = None  # made without asking the model

    @property
    def is_in_words(self) -> bool:
        return not (self.expectation.tools or self.call)


IN_WORDS = Step(Expectation())


class Offer(Struct, frozen=True):
    """The next step, with the tools that the model reads for it."""

    step: Step
    hits: list[Hit] = []
    definitions: list[Definition] = []  # whether the model holds them already or not
    cue: Cue = ""
    further: list[Hit] = []  # to list by name, where they are not defined
    note: str = ""  # for the model: with the request, or after a search that found nothing
    found_for: str = ""  # the part of the request that these tools were retrieved for, after a result


class Plan(Struct, frozen=True):
    """How a turn starts."""

    message: User
    ranking: Ranking
    offered: list[OfferedTool]
    near_misses: list[OfferedTool]
    definitions: list[Definition]
    step: Step
    named: list[OfferedTool] = []


class Reviewed(Struct, frozen=True):
    """A call as it is to run."""

    call: Call
    left_out: Arguments = {}
    unfounded: tuple[str, ...] = ()
    fault: str = ""  # why it cannot run at all


class Review(Struct, frozen=True):
    calls: list[Reviewed]
    question: str = ""  # for the user, in place of the calls
    awaiting: Call | None = None  # what the answer will complete


@dataclass
class Turn:
    """A turn so far."""

    request: Request
    plan: Plan
    replies: int = 0
    results: list[Result] = field(default_factory=list)
    last_run: Call | None = None
    ranked_parts: dict[str, Ranking] = field(default_factory=dict)  # of the request, by their text
    fruitless: int = 0  # replies since a call last ran


def made_call(tool: Tool, /, **arguments: object) -> Step:
    return Step(Expectation(), "retrieval", Call(tool.plugin, tool.name, tool.name, arguments))
