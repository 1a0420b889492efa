"""Deciding, before the model runs, what it reads with a request and how its reply starts.

A draft is planned just as a sent request is, so what was read ahead is what the turn needs.
"""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from pegboard.core.agent.chat import Chat
from pegboard.core.agent.choices import without
from pegboard.core.agent.file_names import names_a_file
from pegboard.core.agent.names import still_serve
from pegboard.core.agent.offer import UNRANKED_PRIOR, Offers, shown
from pegboard.core.agent.policy import Policy
from pegboard.core.agent.recall import Recall
from pegboard.core.agent.remembering import Remembering
from pegboard.core.agent.steps import Offer, Plan, Request, Setup
from pegboard.core.agent.unlocks import with_unlocked
from pegboard.core.messages import Definition, Name, User
from pegboard.core.reading.texts import attached
from pegboard.core.retrieval.phrasing import clauses, tidy
from pegboard.core.retrieval.ranking import Hit, Ranking
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.text import well_formed
from pegboard.core.tools import Skill

NEAR_MISSES = 4
NO_GUESS = User("")


class Planner:
    def __init__(
        self, chat: Chat, toolbox: Toolbox, setup: Setup, offers: Offers, policy: Policy, recall: Recall
    ) -> None:
        self._chat = chat
        self._toolbox = toolbox
        self._setup = setup
        self._offers = offers
        self._policy = policy
        self._recall = recall
        self.remembering = Remembering(chat, toolbox)

    async def plan(self, request: Request, guess: User = NO_GUESS) -> Plan:
        """`guess` is what the model has read ahead."""
        self._offers.choices.begin(request.text, draft=request.draft)
        subject, definer = without(self._setup.fixed, request.text), self._offers.definer
        texts = attached(request.text, request.attachment)
        names = [image.name for image in request.images] + [text.name for text in texts if text.heading]
        subject = without({name: name for name in names}, subject)  # a path would call for tools that read
        said = self._chat.recent_speech("\n".join(text.content for text in texts))
        ranking = await self._with_first_step(subject, await self._toolbox.rank(subject, said))
        facts, ranking = await self.remembering.plan(subject, ranking)
        ranking = _reweighed(ranking, subject, has_attachments=bool(names) and not self._setup.within)
        ranking = self._policy.ranked(await with_unlocked(subject, ranking, self._chat, self._toolbox))
        reminders = await self._recall.notes_for(request.text, statements_only=ranking.verdict == "sure")
        offer = await self._policy.first(request, ranking, reminded=bool(reminders))
        new = await definer.after_guess(definer.unread(offer.definitions), guess.definitions)
        named = await self._names(offer, new, guess)
        notes = (*(self._situation() if new else ()), *reminders, *filter(None, [offer.note]))
        message = User(request.text, request.attachment, notes=notes, images=request.images, remembered=facts)
        if self._setup.layout == "append":
            read = tuple(each.alias for each in offer.definitions if offer.cue and each not in new)
            message = replace(message, definitions=new, cue=offer.cue, also_offered=read, named=named)
        near = [*ranking.away, *(hit for hit in ranking.hits if not self._toolbox.runner.obstacle(hit.tool))]
        near = [hit for hit in near if all(hit.tool.id != other.tool.id for other in offer.hits)]
        scored = {hit.tool.id: hit for hit in (*ranking.hits, *offer.further)}
        listed = [
            scored.get(name.id) or Hit(tool, 0, "as you typed", UNRANKED_PRIOR)
            for name in named
            if (tool := self._toolbox.get(name.id))
        ]
        offered, near_misses = shown(offer.hits), shown(near[:NEAR_MISSES])
        return Plan(message, ranking, offered, near_misses, offer.definitions, offer.step, shown(listed))

    async def _names(self, offer: Offer, new: Sequence[Definition], guess: User) -> tuple[Name, ...]:
        defined = [*offer.definitions, *new]
        names = await self._offers.name(offer.further, defined)
        wanted = [hit for hit in offer.further if hit.tool.id in {each.id for each in names}]
        is_read = offer.cue and (guess.definitions, guess.cue) == (tuple(new), offer.cue)
        return guess.named if is_read and still_serve(guess.named, wanted, defined) else tuple(names)

    async def _with_first_step(self, request: str, ranking: Ranking) -> Ranking:
        """Work on a file comes before what the request goes on to ask, however well a tool fits that."""
        first, *later = clauses(tidy(request))
        if not (later and ranking.offered and names_a_file(first)):
            return ranking
        if (own := await self._toolbox.rank(first)).verdict != "sure":
            return ranking
        lift = ranking.offered[0].log_prior - own.offered[0].log_prior
        leading = {hit.tool.id: replace(hit, log_prior=hit.log_prior + lift) for hit in own.offered[:2]}
        rest = [hit for hit in ranking.offered if hit.tool.id not in leading]
        return replace(ranking, shortlist=[*leading.values(), *rest][: max(len(ranking.offered), 3)])

    def _situation(self) -> list[str]:
        """The date and the working folder, unless the model has read them."""
        note = well_formed(f"(Today is {date.today():%A %Y-%m-%d}. Working folder: {Path.cwd()})")
        requests = [message for message in self._chat.conversation.messages if isinstance(message, User)]
        return [] if any(note in message.notes for message in requests) else [note]


def _reweighed(ranking: Ranking, request: str, *, has_attachments: bool) -> Ranking:
    """Whether a tool is wanted, by what retrieval does not see."""
    if ranking.verdict == "none" and ranking.shortlist and names_a_file(request):
        return replace(ranking, faint=True)  # that is no small talk, whatever the tools say of themselves
    if ranking.verdict != "sure" or ranking.clear:
        return ranking
    if has_attachments:
        return replace(ranking, verdict="doubtful")  # they may well hold the answer
    leads_with_a_skill = any(isinstance(hit.tool.action, Skill) for hit in ranking.offered[:1])
    is_clear = leads_with_a_skill or names_a_file(request)  # or the model makes up what it says
    return replace(ranking, clear=is_clear)
