"""Having the model write example requests for tools."""

import asyncio
import math
import re
from collections.abc import Collection, Sequence

import psutil
from msgspec.structs import replace

from pegboard.core.agent.chat import Chat
from pegboard.core.bounded.waiting import off_loop
from pegboard.core.engine.conversation import Engine, Expectation
from pegboard.core.engine.local import LocalEngine
from pegboard.core.events import Emit, Progress
from pegboard.core.messages import Message, Reply, System, User
from pegboard.core.models.registry import Sampling
from pegboard.core.retrieval.retriever import Retriever
from pegboard.core.retrieval.words import keywords, spell_out
from pegboard.core.text import one_line
from pegboard.core.tools import Tool

REQUESTS_A_REPLY = 8
ENOUGH = 3  # for one tool, where the others of a reply were repeats
TRIES_A_REPLY = 3
SECONDS_BETWEEN_LOOKS = 60  # for new tools, and for the mains
_TOKENS_A_REQUEST = 15
_SPARE_TOKENS = 30
_VARIED = Sampling(temperature=0.9, top_p=0.95)
_SYSTEM = (
    "You are given a tool. Write eight requests that different people might type when they need it, one on "
    "each line. Each is about something else that it does or covers, in everyday words and with real details."
)
# Small models follow examples far better than instructions.
_SHOWN = {
    ("book table", "Reserve a table at a restaurant.", "guests, time"): (
        "Get us a table for four at 7 tonight",
        "Can I eat at Luigi's on Friday with my parents?",
        "I need a dinner reservation for our anniversary",
        "Is there room at a sushi place downtown for lunch?",
        "Book somewhere with a terrace for the team's party",
        "We'd like brunch on Sunday, two adults and a baby",
        "Hold two seats at the steakhouse before the show",
        "Which bistros can still fit us in this evening?",
    ),
    ("track parcel", "Look up the status of a shipment.", "number"): (
        "Where is my package 48213?",
        "Have the shoes that I ordered been sent yet?",
        "Check when the delivery from Berlin will arrive",
        "My box seems stuck at customs, can you find out why?",
        "Did the courier leave anything with a neighbour?",
        "I'm worried that my registered letter got lost in the post",
        "How far along is the freight for our warehouse?",
        "Tell me if the gift reached my sister",
    ),
}
_DECORATION = re.compile(r"^(?:[-*•]|\d+[.)]|(?:request|user):)\s*", re.IGNORECASE)


async def write_requests(
    engine: LocalEngine, tool: Tool, count: int, known: Collection[str], enough: int | None = None
) -> list[str]:
    """Up to `count` requests that repeat neither each other, nor `known`, nor the tool's own words.

    The model is not asked again once there are `enough`.
    """
    engine = await off_loop(engine.with_profile, replace(engine.profile, sampling=_VARIED))
    engine.thinking = False
    messages: list[Message] = [System(_SYSTEM)]
    for shown, lines in _SHOWN.items():
        messages += [_card(*shown), Reply("\n".join(lines))]
    inputs = ", ".join(map(spell_out, tool.parameters.get("properties", {})))
    name = spell_out(tool.name) + f" ({tool.about})" * bool(tool.about)
    conversation = await engine.open([*messages, _card(name, tool.description, inputs)])
    taken = [*known, tool.name, tool.description, *(each.ask for each in tool.examples)]
    taken += [line for lines in _SHOWN.values() for line in lines]
    seen = {frozenset(keywords(text)) for text in ("", *taken)}
    requests: list[str] = []
    expectation = Expectation(max_tokens=_SPARE_TOKENS + _TOKENS_A_REQUEST * min(count, REQUESTS_A_REPLY))
    for attempt in range(TRIES_A_REPLY * math.ceil(count / REQUESTS_A_REPLY)):
        engine.seed = len(known) + attempt
        written = await conversation.generate(expectation, lambda event: None)
        for request in _requests_in(written.reply.text.splitlines()[: None if written.complete else -1]):
            if (words := frozenset(keywords(request))) not in seen:
                seen.add(words)
                requests.append(request)
        if len(requests) >= (count if enough is None else enough):
            break
    return requests[:count]


class Author:
    """Writes examples for the tools that have none. Cancel it at any time: only one tool's work is lost."""

    def __init__(self, engine: LocalEngine, retriever: Retriever, emit: Emit) -> None:
        self._engine = engine
        self._retriever = retriever
        self._emit = emit

    async def write(self, tools: Sequence[Tool], *, needs_mains: bool = False) -> None:
        try:
            for done, tool in enumerate(tools):
                if needs_mains and not await asyncio.to_thread(_is_on_mains):
                    return
                self._emit(Progress("write", "examples for tools", done, len(tools)))
                requests = await write_requests(self._engine, tool, REQUESTS_A_REPLY, (), ENOUGH)
                await asyncio.to_thread(self._retriever.teach, tool, requests)
        finally:
            self._emit(Progress("write", "examples for tools", len(tools), len(tools), finished=True))

    async def write_beside(self, chat: Chat) -> None:
        """Until it is cancelled. What the model has read of the chat is kept for the next turn."""
        while True:
            if await asyncio.to_thread(_is_on_mains) and (
                tools := await asyncio.to_thread(self._retriever.without_examples)
            ):
                await chat.conversation.set_aside()
                await self.write(tools, needs_mains=True)
                await chat.conversation.warm(chat.id)
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)


def author_for(engine: Engine, retriever: Retriever, emit: Emit) -> Author | None:
    """A server's time may be paid for or shared, and a model that needs help writes poor examples."""
    if isinstance(engine, LocalEngine) and engine.process.pid and not engine.profile.assist:
        return Author(engine, retriever, emit)
    return None


def _requests_in(reply: Sequence[str]) -> list[str]:
    """Where some lines are marked as a list's items, the rest only talk about them."""
    lines = [line.strip() for line in reply if not line.rstrip().endswith(":")]
    items = [line for line in lines if _DECORATION.match(line)] or lines
    return [_DECORATION.sub("", line).strip(' "“”') for line in items]


def _is_on_mains() -> bool:
    battery = psutil.sensors_battery()
    return battery is None or bool(battery.power_plugged)


def _card(name: str, description: str, inputs: str) -> User:
    lines = (("Tool", name), ("Does", description), ("Takes", inputs or "nothing"))
    return User("\n".join(f"{label}: {one_line(text, 300)}" for label, text in lines))
