"""One chat: its whole history in the store, and the part of it that the model holds."""

from collections.abc import Sequence

from msgspec.structs import replace

from pegboard.core.agent.fitting import fit
from pegboard.core.chats.store import ChatStore, Context, text_of
from pegboard.core.engine.conversation import Conversation, Engine
from pegboard.core.messages import Definition, Message, Reply, Result, System, User
from pegboard.core.retrieval.ranking import Said

RECENT_MESSAGES = 24
SPEECH_CHARS = 1000


class Chat:
    def __init__(self, store: ChatStore, chat_id: str | None = None) -> None:
        self.store = store
        self.id = chat_id or store.new_id()
        self.stored: dict[int, Message] = store.messages(self.id)
        self._conversation: Conversation | None = None

    @property
    def history(self) -> list[Message]:
        return list(self.stored.values())

    @property
    def conversation(self) -> Conversation:
        assert self._conversation, "attach() comes first"
        return self._conversation

    @property
    def is_attached(self) -> bool:
        return self._conversation is not None

    @property
    def moved(self) -> int:
        """How many of the first messages the model no longer holds."""
        return len(self.stored) - (len(self.conversation.messages) - 1)

    @property
    def definitions(self) -> dict[str, Definition]:
        """The latest definition of each tool that the model holds, by id."""
        holders = [message for message in self.conversation.messages if not isinstance(message, Reply)]
        return {definition.id: definition for message in holders for definition in message.definitions}

    @property
    def last_turn(self) -> list[Message]:
        return next(iter(turns_of(self.history)[-1:]), [])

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
        if context is None or context.last not in self.stored:
            context = Context(0, [head])
        conversation = await engine.open(context.messages, ledger)
        unseen = [await fit(m, conversation) for number, m in self.stored.items() if number > context.last]
        await conversation.replace([*context.messages, *unseen])
        self._conversation = conversation
        await self.close_calls("Interrupted before it gave a result.")

    async def attach_beside(self, other: "Chat", head: System) -> None:
        """Start empty, with the model that `other` has."""
        self._conversation = other.conversation.fork()
        await self._conversation.replace([head])

    async def add_definitions(self, definitions: Sequence[Definition]) -> None:
        """To the last result, which the model has not read yet."""
        *earlier, last = self.conversation.messages
        assert isinstance(last, Result)
        await self.conversation.replace(
            [*earlier, replace(last, definitions=(*last.definitions, *definitions))]
        )

    async def append(self, message: Message) -> Message:
        """Store the message whole, and return it as the model holds it."""
        held = await fit(message, self.conversation)
        await self.conversation.append(held)
        try:
            self.stored[self.store.add(self.id, message)] = message
        except BaseException:
            await self.conversation.replace(self.conversation.messages[:-1])
            raise
        return held

    async def close_calls(self, reason: str) -> None:
        """Give each call that has no result a failed one."""
        turn = self.last_turn
        calls = [call for message in turn if isinstance(message, Reply) for call in message.calls]
        for call in calls[sum(isinstance(message, Result) for message in turn) :]:
            await self.append(Result(call, ok=False, content=reason))

    async def take_back(self) -> None:
        """Remove the last turn."""
        count = len(self.last_turn)
        numbers = list(self.stored)[len(self.stored) - count :]
        self.store.remove(numbers)
        for number in numbers:
            del self.stored[number]
        held = self.conversation.messages
        await self.conversation.replace(held[: max(1, len(held) - count)])
        self.save_context()

    async def show_in_head(self, definitions: Sequence[Definition]) -> None:
        """Rewrite the system message, which costs the whole cache."""
        head, *rest = self.conversation.messages
        assert isinstance(head, System)
        await self.conversation.replace([replace(head, definitions=tuple(definitions)), *rest])

    def save_context(self) -> None:
        if self.stored:
            context = Context(max(self.stored), list(self.conversation.messages))
            self.store.save_context(self.id, context, self.conversation.snapshot())


def turns_of(messages: Sequence[Message]) -> list[list[Message]]:
    """Each turn is a request and all that follows it."""
    turns: list[list[Message]] = []
    for message in messages:
        if isinstance(message, User):
            turns.append([])
        if turns:
            turns[-1].append(message)
    return turns
