"""One turn: offer tools, then let the model write and run its calls until it answers."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from pegboard.core.agent.calls import Calls
from pegboard.core.agent.chat import Chat
from pegboard.core.agent.long_texts import LongTexts
from pegboard.core.agent.offer import Offers
from pegboard.core.agent.own_calls import OwnCalls
from pegboard.core.agent.planner import NO_GUESS, Planner
from pegboard.core.agent.policy import MakePolicy
from pegboard.core.agent.recall import Recall
from pegboard.core.agent.replies import Replies
from pegboard.core.agent.steps import IN_WORDS, Request, Reviewed, Setup, Turn
from pegboard.core.agent.sub_agent import delegate, finishing_step
from pegboard.core.errors import PegboardError
from pegboard.core.events import Emit, Notice, ToolsOffered
from pegboard.core.messages import Reply, User
from pegboard.core.runtime.toolbox import Toolbox

MAX_STEPS = 25
FRUITLESS_REPLIES = 3  # in a row, with no call that ran. Then the model is to answer in words.


class Loop:
    def __init__(self, chat: Chat, toolbox: Toolbox, setup: Setup, make_policy: MakePolicy) -> None:
        self.chat, self.setup = chat, setup
        self.offers = Offers(chat, toolbox, setup)
        self.policy = make_policy(chat, toolbox, setup, self.offers)
        self.recall = Recall(chat, toolbox)
        self.texts = LongTexts(chat, toolbox, setup)
        self.planner = Planner(chat, toolbox, setup, self.offers, self.policy, self.recall)
        self._toolbox, self._make_policy = toolbox, make_policy

    async def run(self, request: Request, emit: Emit, guess: User = NO_GUESS) -> str:
        chat, started = self.chat, time.perf_counter()
        plan = await self.planner.plan(request, guess)
        emit(ToolsOffered(plan.offered, plan.near_misses, time.perf_counter() - started, plan.named))
        for hit in plan.ranking.away[:1] if plan.ranking.faint or not plan.offered else ():
            emit(Notice(f"{hit.tool.id} would fit, but it is {hit.away} just now."))
        if self.setup.layout == "head":
            await chat.show_in_head([*self.policy.head.definitions, *plan.definitions])
        plan, attachment = await self.texts.for_request(plan, emit)
        shortened = replace(plan.message, attachment=attachment)
        if await chat.append(plan.message, shortened) != shortened:
            emit(Notice("The request is too long for the context.", "The model reads only its start."))
        await self.planner.remembering.report(plan.message, emit)
        turn = Turn(request, plan)
        replies = Replies(chat, self._toolbox, turn, emit)
        try:
            await self._steps(turn, replies, emit)
        except (asyncio.CancelledError, PegboardError) as stop:
            with suppress(PegboardError):
                await replies.wind_up(withdraw=isinstance(stop, asyncio.CancelledError))
            raise
        chat.save_context()
        emit(chat.conversation.usage())
        emit(end := replies.end(started))
        return end.text

    async def _steps(self, turn: Turn, replies: Replies, emit: Emit) -> None:
        chat, toolbox, policy, step = self.chat, self._toolbox, self.policy, turn.plan.step
        own = OwnCalls(chat, toolbox, self.offers, policy, self.recall, self.texts, emit)
        sub_agent = partial(delegate, toolbox, self.setup, self._run_beside, turn.request, emit)
        calls = Calls(chat, toolbox, self.setup, self.offers, policy, own, sub_agent, emit)
        for turn.replies in range(1, MAX_STEPS + 1):
            for report in self.offers.choices.take_reports():
                emit(report)
            is_spent = turn.fruitless >= FRUITLESS_REPLIES or turn.replies == self.setup.max_replies
            step = policy.settled(turn, IN_WORDS if is_spent else step)
            finish = finishing_step(chat, toolbox, self.setup)
            reply, written = (Reply(), []) if finish and step.is_in_words else await replies.write(step)
            review = policy.review(turn, step, written)
            if review.question:
                await replies.say(review.question, awaiting=review.awaiting)
                return
            if written and not review.calls:
                step = IN_WORDS
            elif written:
                await replies.keep(reply, review.calls)
                step = await calls.run_all(turn, review.calls, step)
            elif finish and finish.call:
                await replies.keep(Reply(), made := [Reviewed(finish.call)])
                await calls.run_all(turn, made, finish)
                return
            else:
                await replies.keep(reply)
                return
        await replies.say(f"That was {MAX_STEPS} steps, and the task is not done. Shall I go on?")

    async def _run_beside(self, chat: Chat, toolbox: Toolbox, setup: Setup, task: Request, emit: Emit) -> str:
        """A sub-agent's turn."""
        loop = Loop(chat, toolbox, setup, self._make_policy)
        await self.chat.conversation.set_aside()
        await chat.attach_beside(self.chat, loop.policy.head)
        return await loop.run(task, emit)
