"""English phrases that steer a turn where retrieval cannot, because they are about the chat itself."""

import re


def _phrases(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


DISMISSAL = _phrases(
    r"^\W*(?:(?:oh|ok|okay|actually|no)\W+)*"
    r"(?:never ?mind|forget (?:about )?(?:it|that)|cancel|stop|skip it|leave it"
    r"|no,? thanks?|thanks|thank you)"
    r"(?: it| that| you)?\W*$"
)
NEXT_PAGE = _phrases(
    r"^\W*(?:(?:ok|okay|yes|please|can you|could you)\W+)*(?:(?:show|read|give|get)(?: me)? )?(?:some |the )?"
    r"(?:more|rest|next (?:page|part|bit)|continue|go on|keep (?:going|reading)|read on)"
    r"(?: of it| reading)?(?:\W+please)?\W*$"
)
OTHER_CHATS = _phrases(
    r"\b(?:(?:earlier|previous|past|old|older|last|other|another|yesterday's) (?:chat|conversation)s?"
    r"|(?:we|I|you) (?:talked?|spoke|discuss(?:ed)?|sa(?:y|id)|t(?:ell|old)|mention(?:ed)?)\b.*"
    r"\b(?:yesterday|last (?:time|week|month)|the other day))\b"
)
SEVERAL = _phrases(r"[,;&\n]|[.?!] |\b(?:and|or|also|then|both|each|vs|versus)\b")
