"""llama-server's tokenizer, used so that only our markup becomes special tokens."""

import re
from collections.abc import Sequence

from msgspec import Struct

from pegboard.core.engine.remote.server import Server
from pegboard.core.engine.tags import GUARD, Tags
from pegboard.core.errors import ModelError

_TAG = re.compile(r"<\S{2,}>|\[/?[A-Z_]{3,}\]")
_OPEN_TAG = re.compile(r"<[^\s>]{4,}")  # as MiniCPM5's `<function`; ordinary tokens of code look the same


class _Token(Struct):
    id: int
    piece: str | list[int]  # bytes, where they are no whole character


class _Tokens(Struct):
    tokens: list[_Token]


class _Text(Struct):
    content: str


class Tokenizer:
    """The server does not list its tags, so they are learnt from the tokens that it sends back."""

    def __init__(self, server: Server, model: str) -> None:
        self._server = server
        self._model = model
        self._guard: list[int] = []
        self.tags = Tags({}, [])

    async def adds_bos(self) -> bool:
        return bool(await self._encode("", add_special=True))

    async def learn(self, markup: str) -> None:
        guard = await self._encode(GUARD)
        self._guard = [token.id for token in guard] if str(guard[0].piece).startswith(" ") else []
        tokens = await self._encode(markup, parse_special=True)
        self.tags = Tags(_matching(tokens, _TAG) | _matching(tokens, _OPEN_TAG), self._guard)
        if not self.tags.ids:
            raise ModelError("This model's chat template has no special tokens.", 'Use api = "chat".')

    async def tokenize(self, sections: Sequence[Sequence[tuple[str, bool]]]) -> list[list[int]]:
        tags = self.tags
        splits = [tags.split(pieces) for pieces in sections]
        texts = list(dict.fromkeys(run[0] for runs in splits for run in runs if not isinstance(run, int)))
        # One request serves them all, since a tag's id can stand between texts that cannot yield it.
        divider = next(iter(tags.ids.values()))
        content = [part for text in texts for part in (text, divider)]
        tokens = await self._encode(content) if texts else []
        if unknown := {tag: id for tag, id in _matching(tokens, _TAG).items() if tag not in tags.ids}:
            self.tags = Tags(self.tags.ids | unknown, self._guard)
            return await self.tokenize(sections)
        ends = [at for at, token in enumerate(tokens) if token.id == divider]
        if len(ends) != len(texts):
            raise ModelError(f"{self._server.origin} tokenises in an unknown way.", 'Use api = "chat".')
        known = {
            text: [token.id for token in tokens[start + 1 : end]]
            for text, start, end in zip(texts, [-1, *ends], ends, strict=False)
        }
        return [
            [id for run in runs for id in ([run] if isinstance(run, int) else known[run[0]][run[1] :])]
            for runs in splits
        ]

    async def text(self, tokens: list[int]) -> str:
        body = {"model": self._model, "tokens": tokens}
        return (await self._server.ask(f"{self._server.root}/detokenize", body, _Text)).content

    async def _encode(self, content: object, **options: bool) -> list[_Token]:
        body = {"model": self._model, "content": content, "with_pieces": True, "parse_special": False}
        return (await self._server.ask(f"{self._server.root}/tokenize", body | options, _Tokens)).tokens


def _matching(tokens: list[_Token], pattern: re.Pattern[str]) -> dict[str, int]:
    return {t.piece: t.id for t in tokens if isinstance(t.piece, str) and pattern.fullmatch(t.piece)}
