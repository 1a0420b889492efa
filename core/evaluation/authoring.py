"""Having the local model write example requests for a tool."""

import re
from collections.abc import Collection

from msgspec.structs import replace

from pegboard.core.engine.conversation import Expectation
from pegboard.core.engine.local import LocalEngine
from pegboard.core.messages import Message, Reply, System, User
from pegboard.core.models.registry import Sampling
from pegboard.core.retrieval.words import keywords, spell_out
from pegboard.core.text import one_line
from pegboard.core.tools import Tool

TRIES_A_REQUEST = 3
_TOKENS = 48
_VARIED = Sampling(temperature=0.9, top_p=0.95)
_SYSTEM = "You are given a tool. Write one short request that a person might type when they need it."
# Small models follow examples far better than instructions.
_SHOWN = (
    (
        "book table",
        "Reserve a table at a restaurant.",
        "guests, time",
        "Get us a table for four at 7 tonight",
    ),
    ("track parcel", "Look up the status of a shipment.", "number", "Where is my package 48213?"),
    ("resize image", "Change the dimensions of a picture.", "file, width", "Make logo.png 300 pixels wide"),
)
_DECORATION = re.compile(r"^(?:[-*•]|\d+[.)]|(?:request|user):)\s*", re.IGNORECASE)


async def write_requests(engine: LocalEngine, tool: Tool, count: int, known: Collection[str]) -> list[str]:
    """Up to `count` requests that repeat neither each other, nor `known`, nor the tool's own words."""
    engine = engine.with_profile(replace(engine.profile, sampling=_VARIED))
    engine.thinking = False
    messages: list[Message] = [System(_SYSTEM)]
    for *shown, request in _SHOWN:
        messages += [_card(*shown), Reply(request)]
    inputs = ", ".join(map(spell_out, tool.parameters.get("properties", {})))
    conversation = await engine.open([*messages, _card(spell_out(tool.name), tool.description, inputs)])
    taken = [*known, tool.name, tool.description, *(each.ask for each in tool.examples)]
    seen = {frozenset(keywords(text)) for text in ("", *taken, *(shown[-1] for shown in _SHOWN))}
    requests: list[str] = []
    for attempt in range(TRIES_A_REQUEST * count):
        engine.seed = len(known) + attempt
        written = await conversation.generate(Expectation(max_tokens=_TOKENS), lambda event: None)
        line, more, _ = written.reply.text.strip().partition("\n")
        request = _DECORATION.sub("", line).strip(' "“”')
        if (written.complete or more) and (words := frozenset(keywords(request))) not in seen:
            seen.add(words)
            requests.append(request)
        if len(requests) == count:
            break
    return requests


def _card(name: str, description: str, inputs: str) -> User:
    lines = (("Tool", name), ("Does", description), ("Takes", inputs or "nothing"))
    return User("\n".join(f"{label}: {one_line(text, 500)}" for label, text in lines))
