"""What retrieval is asked, and what it answers."""

from typing import Literal

from msgspec import Struct

from pegboard.core.tools import Tool

Verdict = Literal["none", "doubtful", "sure"]


class Said(Struct, frozen=True):
    role: Literal["user", "assistant"]
    text: str


class Hit(Struct, frozen=True):
    tool: Tool
    score: float  # 0 to 1, falling with rank
    why: str
    log_prior: float  # that this is the wanted tool, given that one of the hits is


class Ranking(Struct, frozen=True):
    hits: list[Hit]
    shortlist: list[Hit]  # as many as the scores justify, whatever the verdict
    verdict: Verdict  # on whether a tool is wanted at all
    vague: bool  # the request leans on what came before, and says too little itself

    @property
    def offered(self) -> list[Hit]:
        return [] if self.verdict == "none" else self.shortlist
