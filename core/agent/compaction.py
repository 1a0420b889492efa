"""Making room in the context. What leaves it stays in the store, where `recall` finds it."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from pegboard.core.agent.chat import Chat, turns_of
from pegboard.core.agent.fitting import LEAST_TOKENS, SLACK, held_tokens, reply_reserve
from pegboard.core.agent.sight import MOST_HELD, images_in, keeping, no_room_for
from pegboard.core.events import Compacted, Emit
from pegboard.core.images import names_of
from pegboard.core.messages import Definition, Message, Reply, Result, System, User
from pegboard.core.text import one_line

IDLE_SHARE = 0.7  # of the context, above which an idle chat is compacted
KEPT_SHARE = 0.25  # of the context, for the latest turns
CATCHING_UP_SECONDS = 2  # for earlier turns that are still unread when a request comes
DIGEST_REQUESTS = 6
_OLD_CHARS = 240
_DIGEST = "Earlier turns are not shown. The user had said: "


def is_crowded(chat: Chat) -> bool:
    if len(images_in(chat.conversation.messages)) > MOST_HELD:
        return True
    return held_tokens(chat.conversation) > IDLE_SHARE * chat.conversation.usage().size


def is_full(chat: Chat) -> bool:
    size = chat.conversation.usage().size
    return held_tokens(chat.conversation) + reply_reserve(size) > size


async def affordable_past(chat: Chat) -> float | None:
    """The tokens to keep, if a request would wait too long while a chat with no saved state is read."""
    conversation = chat.conversation
    if held_tokens(conversation) - conversation.usage().system <= SLACK * LEAST_TOKENS:
        return None
    unread = await conversation.unread_turns()
    affordable = max(LEAST_TOKENS, CATCHING_UP_SECONDS * (conversation.reading_speed or 0))
    return affordable if unread > SLACK * affordable else None


async def compact(
    chat: Chat,
    needed: Sequence[Definition],
    emit: Emit,
    *,
    mid_turn: bool,
    only_last: bool = False,
    most_tokens: float = math.inf,
) -> None:
    """Keep the latest turns, a digest of the others, and only the definitions that are `needed`.

    The model has to read all of it again, so one compaction frees a lot.
    """
    conversation = chat.conversation
    before, images = held_tokens(conversation), images_in(conversation.messages)
    head = chat.head
    *older, latest = turns_of(conversation.messages)
    request = latest[0]
    assert isinstance(request, User)
    request = replace(
        request,
        definitions=tuple(definition for definition in needed if definition not in head.standing),
        notes=tuple(note for note in request.notes if not note.startswith(_DIGEST)),
    )
    kept: list[Message] = [request, *map(_bare, latest[1:])]
    room = min(KEPT_SHARE * conversation.usage().size, most_tokens) - sum(await conversation.cost(kept))
    if (room < 0 or len(images_in(kept)) > MOST_HELD) and not mid_turn:
        kept = [_shortened(message) for message in kept]
    while older and not only_last:
        turn = [_shortened(_bare(message)) for message in older[-1]]
        if (room := room - sum(await conversation.cost(turn))) < 0:
            break
        kept = turn + kept
        older.pop()
    await _hold(chat, head, kept)
    if is_full(chat):  # this turn alone is too much: only its newest message stays whole
        await _hold(chat, head, [*map(_shortened, kept[:-1]), kept[-1]])
    emit(Compacted(before, held_tokens(conversation), len(older)))
    left = images_in(conversation.messages)
    if chat.sees and (dropped := [image for image in images if image not in left]):
        emit(no_room_for(dropped))


async def _hold(chat: Chat, head: System, kept: list[Message]) -> None:
    first = kept[0]
    assert isinstance(first, User)
    moved = [message for message in chat.history[: -len(kept)] if isinstance(message, User)]
    if moved:
        digest = _DIGEST + " | ".join(map(_in_brief, moved[-DIGEST_REQUESTS:]))
        first = replace(first, notes=(digest, *first.notes))
    await chat.conversation.replace([head, first, *kept[1:]])
    if is_full(chat) and moved:
        await chat.conversation.replace([head, *kept])


def _in_brief(request: User) -> str:
    return one_line(request.text, 60) + f" (with {names_of(request.images)})" * bool(request.images)


def _bare(message: Message) -> Message:
    if isinstance(message, User):
        return replace(message, definitions=(), notes=(), cue="", also_offered=(), named=(), remembered=())
    if isinstance(message, Reply):
        return replace(message, thinking="")
    return replace(message, definitions=(), cue="", request="") if isinstance(message, Result) else message


def _shortened(message: Message) -> Message:
    match message:
        case Result():
            return keeping(0, replace(message, content=_start_of(message.content, _OLD_CHARS)))
        case User():
            attachment = _start_of(message.attachment, _OLD_CHARS)
            text = _start_of(message.text, 4 * _OLD_CHARS)
            return keeping(0, replace(message, text=text, attachment=attachment))
        case _:
            return replace(message, text=_start_of(message.text, 4 * _OLD_CHARS))


def _start_of(text: str, chars: int) -> str:
    return text if len(text) <= chars else text[: chars - 1] + "…"
