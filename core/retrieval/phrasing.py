"""What the form of a request says, whatever its subject. The phrases are English."""

import re

from pegboard.core.retrieval.words import keywords
from pegboard.core.text import well_formed

MAX_REQUEST = 2000
MAX_WORDS = 40
MAX_CLAUSES = 5


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_BREAK = _pattern(r"(?<=[.?!;。？！]) |\n|,? (?:and then|and also|as well as|along with|and|then|also|plus) ")
_OBJECT = _pattern(r"\w (?:it|them|him|her)\b")  # as in "and pin it"
_MONTHS = "january|february|march|april|june|july|august|september|october|november|december"
_SOURCE_ENDINGS = (
    "py|[cm]?js|[jt]sx|ts|go|rs|[ch]|[ch]pp|cc|cs|java|kt|swift|rb|php|lua|pl|sh|ps1|s?css|html|vue"
    "|toml|ya?ml|json|xml|ini|cfg|conf"
)
# A request holds values where a tool names their kinds.
_KINDS = {
    "url": _pattern(r"https?://|www\."),
    "email": _pattern(r"\w@\w+\.\w"),
    "file path": _pattern(r"(?<![\w/:.])[~.]?/\w[\w.-]*/|\w\.(?:md|txt|csv|json|html|pdf|docx|py)\b"),
    "file codefile": _pattern(rf"\w\.(?:{_SOURCE_ENDINGS})\b(?![./]\w)|\b(?:docker|make)file\b"),
    "date": _pattern(rf"\d{{4}}[-./]\d\d?[-./]\d|(?:{_MONTHS}) \d|\d (?:{_MONTHS})"),
    "source code": _pattern(r"(?<![\w/.@-])[a-z]+(?:_[a-z]+)+(?![\w.@]*[.@]\w)|\w\(\)"),
    "time": _pattern(r"\d:\d\d|\d ?[ap]m\b"),
    "calculate math expression": _pattern(r"[\d)] ?[*+×÷^] ?[\d(]|\d [-/x] \d|\d ?% of \d"),
}
_FILE_NAME = _pattern(r"(?:\w\w|^|[\s/])\.[a-z]\w*|\w\.[a-z]\w|\b(?:readme|licen[cs]e)\b")
_AROUND_WORDS = ".,;:?!¿¡()\"'“”„«»"
_NO_WORD = re.compile(r"[\d_./:@#=+*<>'’-]|.[A-Z]")
_IDENTIFIER = re.compile(r"\w+(?:[./:-]+\w+)*")
_COMPOUND = re.compile(r"\w[_./:-]+\w|[a-z][A-Z]|[A-Za-z]\d")
_CALLED = _pattern(
    r"(?:^(?:please )?(?:run|use)|\b(?:invoke|using)) (?=([^\s,;]+))|`([^`]+)`|\bthe ([^\s,;]+) tool\b"
)
_ASKS = _pattern(
    r"\?|\b(?:(?:can|could|would|will) you|help me|i(?: also| just)? (?:want|need|would like)|i'd like)\b"
    r"|^(?:please|what|who|when|where|which|why|how|tell|show|give|write|find|list|get|make)\b"
)
_STATES = _pattern(r"^(?:yes|yeah|yep|no|nope|sure|ok|okay|my|the|it|its|i'm|i am|here|that|they)\b[^?]*$")
_AGREES = _pattern(r"^(?:yes|yeah|yep|sure|ok|okay|please|please do|go ahead)\b(?!.*\bthank)")
_CONTINUES = _pattern(r"^(?:and|(?:what|how) about|same|no,? (?:i meant?|the|not))\b|\b(?:instead|again)$")
_POINTS_BACK = _pattern(r"\b(?:it|that|this|them|those|these|there|one|again|same|more)\b")
_DISCUSSES = _pattern(
    r"^(?:why|is that|tell me more|i (?:like|love|see|get)|(?:that|this|it)(?:'s| is| was| \w+s\b))"
    r"|\b(?:explain|mean|rephrase|rewrite|shorter|summari[sz]e)\b"
)
_QUESTION = _pattern(r"[?？]|\bplease (?:\w+ ){0,2}(?:me|your|the)\b|\b(?:need|provide) (?:your|the|you)\b")
_SENTENCE = re.compile(r"[^.?!？。\n]+.?")
_OPEN = _pattern(r"\b(?:what|which|when|where|who|how|your|provide|give me|tell me|specify)\b")
_COURTESY = _pattern(
    r"[^.?!]*\b(?:(?:anything|something|what) else|(?:how|what) (?:can|may) i|next)\b[^.?!]*[.?!]?"
)


def tidy(text: str) -> str:
    """Without closing marks, so that typing them does not change the ranking."""
    lines = (" ".join(line.split()) for line in well_formed(text.lstrip()[:MAX_REQUEST]).splitlines())
    return "\n".join(filter(None, lines)).rstrip(" \n.?!,;。？！")


def search_words(text: str) -> list[str]:
    kinds = [word for kind, pattern in _KINDS.items() if pattern.search(text) for word in kind.split()]
    return [word for word in dict.fromkeys([*keywords(text), *kinds]) if not word.isdigit()][:MAX_WORDS]


def plain_words(text: str) -> list[str]:
    """Without numbers, paths and identifiers."""
    words = (word.strip(_AROUND_WORDS) for word in text.split()[:MAX_WORDS])
    return [word for word in words if word and not _NO_WORD.search(word)]


def subjects(text: str) -> set[str]:
    """Its words, and "file" for whatever looks like a file's name."""
    return {*keywords(text), *search_words(text), *["file"] * bool(_FILE_NAME.search(text))}


def clauses(text: str) -> list[str]:
    """The parts that might each need a tool."""
    parts = [
        tidy(part) for part in _BREAK.split(text) if len(keywords(part)) + bool(_OBJECT.search(part)) > 1
    ]
    return parts[:MAX_CLAUSES] if len(parts) > 1 else [text]


def names(text: str) -> list[str]:
    """What may be a tool's name. An ordinary word counts only where it is used as one."""
    compounds = [word for word in _IDENTIFIER.findall(text) if _COMPOUND.search(word)]
    called = ["".join(groups).strip("'\".:") for groups in _CALLED.findall(text)]
    whole = [text, text.partition(" ")[2] if text.lower().startswith(("run ", "use ", "call ")) else ""]
    return [name.casefold() for name in (*compounds, *called, *whole) if name]


def asks(text: str) -> bool:
    return bool(_ASKS.search(text))


def states(text: str) -> bool:
    return bool(_STATES.search(text))


def agrees(text: str) -> bool:
    return bool(_AGREES.search(text))


def continues(text: str) -> bool:
    """As in "and in Paris?"."""
    return bool(_CONTINUES.search(text)) and len(keywords(text)) <= 3


def points_back(text: str) -> bool:
    """As in "can you fix it?"."""
    return bool(_POINTS_BACK.search(text)) and len(keywords(text)) <= 2 and not _DISCUSSES.search(text)


def question_in(reply: str) -> str:
    """What the assistant asked last, other than whether it can help some more."""
    sentences = _SENTENCE.findall(_COURTESY.sub("", reply[-300:]))
    return next((sentence for sentence in reversed(sentences) if _QUESTION.search(sentence)), "")


def wants_value(question: str) -> bool:
    """Whether a yes or a no would not do."""
    return bool(_OPEN.search(question))
