"""What retrieval is asked, and what it answers."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from pegboard.core.retrieval.deprecation import is_deprecated
from pegboard.core.tools import Tool

Verdict = Literal["none", "doubtful", "sure"]
MOST_NAMED = 14
NAMED_NATS = 8.0  # behind the first tool, past which another is not worth its name
Skip = Callable[[Tool], object]  # true for a tool that is not to be ranked


class Said(Struct, frozen=True):
    role: Literal["user", "assistant"]
    text: str


class Hit(Struct, frozen=True):
    tool: Tool
    score: float  # 0 to 1, falling with rank
    why: str
    log_prior: float  # that this is the wanted tool, given that one of the hits is
    away: str = ""  # why it cannot be reached


class Ranking(Struct, frozen=True):
    hits: list[Hit]
    shortlist: list[Hit]  # as many as the scores justify, whatever the verdict
    verdict: Verdict  # on whether a tool is wanted at all
    vague: bool  # the request leans on what came before, and says too little itself
    away: list[Hit] = []  # those that would be offered if they could be reached
    faint: bool = False  # the verdict is none, yet the request is no small talk and the shortlist may fit
    clear: bool = False  # there is hardly a doubt that a tool is wanted
    foreign: bool = False  # the embedder knows too few of the request's words to judge it

    @property
    def offered(self) -> list[Hit]:
        return [] if self.verdict == "none" else self.shortlist

    @property
    def named(self) -> list[Hit]:
        """The second tier: those that are worth the few tokens of a name, and not a definition.

        A name would not tell the model that its tool is deprecated.
        """
        if not self.hits or (self.verdict == "none" and not self.faint):
            return []
        offered, floor = {hit.tool.id for hit in self.offered}, self.hits[0].log_prior - NAMED_NATS
        further = [hit for hit in self.hits if hit.tool.id not in offered and hit.log_prior >= floor]
        return [hit for hit in further if not is_deprecated(hit.tool)][:MOST_NAMED]
