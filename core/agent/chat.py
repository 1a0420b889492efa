"""One chat: its whole history in the store, and the part of it that the model holds."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from pegboard.core.agent.fitting import fit
from pegboard.core.chats.recorder import Recorder
from pegboard.core.chats.store import ChatStore, Context, text_of
from pegboard.core.engine.conversation import Conversation, Engine
from pegboard.core.errors import StoreError
from pegboard.core.events import Emit
from pegboard.core.memory import facts
from pegboard.core.messages import Call, Cue, Definition, Message, Name, Reply, Result, System, User
from pegboard.core.retrieval.ranking import Said
from pegboard.core.runtime.own_tools import PLUGIN
from pegboard.core.runtime.runner import ATTACHED

RECENT_MESSAGES = 24
SPEECH_CHARS = 1000
REBUILT_SHARE = 0.5  # of the context, for the turns that are read when no saved context serves


class Chat:
    def __init__(self, store: ChatStore, chat_id: str | None = None, emit: Emit = lambda event: None) -> None:
        self.store = store
        self.recorder = Recorder(store, chat_id, emit)
        self._conversation: Conversation | None = None
        self._engine: Engine | None = None
        self.inherited_sources: frozenset[str] = frozenset()
        self.recorder.messages += self._missing_results("Interrupted before it gave a result.")

    @property
    def id(self) -> str:
        return self.recorder.id

    @property
    def history(self) -> list[Message]:
        return list(self.recorder.messages)

    @property
    def stored(self) -> dict[int, Message]:
        return dict(zip(self.recorder.numbers, self.recorder.messages, strict=False))

    @property
    def conversation(self) -> Conversation:
        assert self._conversation, "attach() comes first"
        return self._conversation

    @property
    def sees(self) -> bool:
        """Whether images reach its model."""
        return bool(self._engine and self._engine.sees)

    @property
    def moved(self) -> int:
        """How many of the first messages the model no longer holds."""
        return len(self.recorder.messages) - (len(self.conversation.messages) - 1)

    @property
    def definitions(self) -> dict[str, Definition]:
        """The latest definition of each tool that the model holds, by id."""
        holders = [message for message in self.conversation.messages if isinstance(message, User | Result)]
        listed = (definition for message in holders for definition in message.definitions)
        return {definition.id: definition for definition in (*self.head.standing, *listed)}

    @property
    def names(self) -> list[Name]:
        """The tools that the model has read the names of, the latest request's first."""
        requests = [message for message in self.conversation.messages if isinstance(message, User)]
        return list(dict.fromkeys(name for request in reversed(requests) for name in request.named))

    @property
    def head(self) -> System:
        head = self.conversation.messages[0]
        assert isinstance(head, System)
        return head

    @property
    def last_turn(self) -> list[Message]:
        messages = self.recorder.messages
        starts = (at for at in reversed(range(len(messages))) if isinstance(messages[at], User))
        return messages[next(starts, len(messages)) :]

    @property
    def last_calls(self) -> list[Call]:
        """Those of the last turn, but for the agent's own."""
        replies = [message for message in self.last_turn if isinstance(message, Reply)]
        return [call for reply in replies for call in reply.calls if call.plugin not in (PLUGIN, "")]

    @property
    def sources(self) -> frozenset[str]:
        """Of what the model has read. Replies repeat it, so compaction removes none."""
        sources = set(self.inherited_sources)
        for message in self.recorder.messages:
            if isinstance(message, User) and message.remembered:
                sources.add(facts.PLUGIN)
            if isinstance(message, User) and (message.attachment or message.images):
                sources.add(ATTACHED)
            elif isinstance(message, Result) and message.call.plugin != PLUGIN:
                sources.update(message.sources, [message.call.plugin] if message.ok else [])
            elif isinstance(message, Result) and message.call.arguments.get("earlier_chats"):
                sources.add("earlier chats")
        return frozenset(sources)

    def take_persona(self, persona: tuple[str, str]) -> None:
        """It holds from the next `attach`."""
        self.recorder.persona = persona
        if self.recorder.messages:
            self.recorder.save()

    def unlocked(self, turns: int) -> list[str]:
        """The ids of the tools that the last turns unlocked, newest first."""
        results = [m for turn in turns_of(self.history)[-turns:] for m in turn if isinstance(m, Result)]
        return list(dict.fromkeys(tool_id for result in reversed(results) for tool_id in result.unlocked))

    def recent_speech(self, attachment: str = "") -> list[Said]:
        """What retrieval is told of the chat. An attachment counts as something just said."""
        speech = []
        for message in (*self.history[-RECENT_MESSAGES:], User("", attachment)):
            if isinstance(message, User | Reply) and (text := text_of(message)[:SPEECH_CHARS]):
                speech.append(Said("user" if isinstance(message, User) else "assistant", text))
        return speech

    async def attach(self, engine: Engine, head: System) -> None:
        """Give the chat to a model, from where its saved context ends."""
        context, ledger = self.store.context(self.id)
        numbers = self.recorder.numbers
        if context and context.last in numbers:
            kept, *rest = context.messages
            suits = isinstance(kept, System) and _make_of(kept) == _make_of(head)
            conversation = await engine.open([kept if suits else head, *rest], ledger)
            unseen = [await fit(m, conversation) for m in self.history[numbers.index(context.last) + 1 :]]
        else:
            conversation = await engine.open([head])
            unseen = await self._latest_turns(conversation)
        await conversation.replace([*conversation.messages, *unseen])
        self._conversation, self._engine = conversation, engine

    async def _latest_turns(self, conversation: Conversation) -> list[Message]:
        kept: list[Message] = []
        room = REBUILT_SHARE * conversation.usage().size
        for turn in reversed(turns_of(self.history)):
            fitted = [await fit(message, conversation) for message in turn]
            if (room := room - sum(await conversation.cost(fitted))) < 0 and kept:
                break
            kept = fitted + kept
        return kept

    async def attach_beside(self, other: "Chat", head: System) -> None:
        """Start empty, with the model that `other` has. What `other` has read may be in the task."""
        self.inherited_sources = other.sources
        self._conversation, self._engine = other.conversation.fork(), other._engine
        await self._conversation.replace([head])

    async def add_definitions(
        self, definitions: Sequence[Definition], cue: Cue = "", request: str = "", read: Sequence[str] = ()
    ) -> None:
        """To the last result, which the model has not read yet. It has `read` the tools of those aliases."""
        *earlier, last = self.conversation.messages
        assert isinstance(last, Result)
        last = replace(last, definitions=(*last.definitions, *definitions))
        last = replace(last, cue=cue, request=request, also_offered=tuple(read)) if cue else last
        await self.conversation.replace([*earlier, last])

    async def append(self, message: Message, shortened: Message | None = None) -> Message:
        """Store the message whole, and return it as the model holds it."""
        held = await fit(shortened or message, self.conversation)
        await self.conversation.append(held)
        self.recorder.add(message)
        return held

    async def close_calls(self, reason: str) -> None:
        """Give each call that has no result a failed one."""
        for result in self._missing_results(reason):
            await self.append(result)

    def _missing_results(self, reason: str) -> list[Result]:
        turn = self.last_turn
        calls = [call for message in turn if isinstance(message, Reply) for call in message.calls]
        answered = sum(isinstance(message, Result) for message in turn)
        return [Result(call, ok=False, content=reason) for call in calls[answered:]]

    async def take_back(self, *, keep: bool = False) -> None:
        """Remove the last turn. With `keep`, the store holds on to it as a replaced one."""
        count, held = len(self.last_turn), self.conversation.messages
        await self.conversation.replace(held[: max(1, len(held) - count)])
        self.recorder.cut(len(self.recorder.messages) - count, keep=keep)
        self.save_context()

    async def show_in_head(self, definitions: Sequence[Definition]) -> None:
        """Rewrite the system message, which costs the whole cache."""
        head = replace(self.head, definitions=tuple(definitions))
        await self.conversation.replace([head, *self.conversation.messages[1:]])

    def save_context(self) -> None:
        numbers = self.recorder.numbers
        if numbers and len(numbers) == len(self.recorder.messages):
            context = Context(numbers[-1], list(self.conversation.messages))
            with suppress(StoreError):  # the messages are enough to make it again
                self.store.save_context(self.id, context, self.conversation.snapshot())


def _make_of(head: System) -> tuple[object, ...]:
    """A head stays as the chat began with it, unless one of these has changed."""
    return head.prompt, head.has_tools, head.persona, head.instructions


def turns_of(messages: Sequence[Message]) -> list[list[Message]]:
    """Each turn is a request and all that follows it."""
    turns: list[list[Message]] = []
    for message in messages:
        if isinstance(message, User):
            turns.append([])
        if turns:
            turns[-1].append(message)
    return turns
