"""The Python API: wires the catalogue, the index, the model and a chat together."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from msgspec.structs import replace

from pegboard.core.agent.agent import Agent
from pegboard.core.agent.authoring import author_for
from pegboard.core.agent.briefing import Briefing
from pegboard.core.agent.catalogue_cost import CostCounter
from pegboard.core.agent.chat import Chat
from pegboard.core.agent.fitting import held_tokens
from pegboard.core.agent.habits import Habits, suits_habits
from pegboard.core.agent.steps import Request
from pegboard.core.catalogue.catalogue import Catalogue
from pegboard.core.chats.store import NEW_CHAT, ChatStore
from pegboard.core.config import Config
from pegboard.core.engine.conversation import Engine
from pegboard.core.errors import PegboardError, StoreError
from pegboard.core.events import CatalogueCost, Emit, Error, Notice
from pegboard.core.files import DISK_HINT
from pegboard.core.images import Source, load_all
from pegboard.core.loader import Loader
from pegboard.core.manifests.functions import tool as as_tool
from pegboard.core.mcp.forms import FormFiller
from pegboard.core.memory import personas
from pegboard.core.messages import Message, Reply, Result, User
from pegboard.core.retrieval.lessons import Kind
from pegboard.core.runtime.background import Background
from pegboard.core.runtime.management import PluginManager
from pegboard.core.runtime.own_tools import PLUGIN
from pegboard.core.runtime.pins import read_pins, toggle_pin
from pegboard.core.runtime.runner import ToolRunner
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.runtime.upkeep import Upkeep
from pegboard.core.text import counted, one_line, well_formed
from pegboard.core.tools import Approver, Arguments, Skill, Tool
from pegboard.core.wiring import loop_for


class Assistant:
    """One chat at a time with a model. All that happens is reported to `emit`, on the event loop.

    `approver` is asked before a new plugin or a `write` tool runs. Without one the answer is no.
    `tools` are functions, or what `tool` makes of them, to offer beside the installed plugins.
    `forms` answers an MCP server's `Form` with its values, "decline" or "cancel". Without it one is declined.
    """

    def __init__(
        self,
        config: Config,
        emit: Emit,
        approver: Approver | None = None,
        *,
        tools: Iterable[Callable[..., object] | Tool] = (),
        forms: FormFiller | None = None,
    ) -> None:
        functions = [each if isinstance(each, Tool) else as_tool(each) for each in tools]
        self.pinned: frozenset[str] = frozenset()
        self._emit = emit
        self._pins_file = config.folders.data / "pins.json"
        self._catalogue = Catalogue(config, functions)
        self._runner = ToolRunner(config, self._catalogue, approver, emit)
        self._runner.servers.questions.filler = forms
        self._toolbox = Toolbox(config, self._catalogue.sources, self._runner)
        self.plugins = PluginManager(self._catalogue, self._runner)
        self._briefing = Briefing(config.folders, approver, emit)
        self._persona = personas.chosen(config.system or "", config.folders)  # of the chats that it starts
        self._costs = CostCounter()
        self._chat: Chat | None = None
        self._background = Background(emit)
        self._loader = Loader(
            config,
            emit,
            self._background,
            open_agent=self._open_agent,
            on_loaded=self._count_catalogue,
            on_unloaded=self._forget_costs,
        )
        self.first_use = self._loader.first_use  # for Pegboard's own screens
        self._upkeep = Upkeep(
            self._catalogue,
            self._toolbox,
            self._runner.servers,
            self._background,
            emit,
            self._count_catalogue,
        )
        self._counting: asyncio.Task[None] | None = None
        self._started = asyncio.Event()
        self._changing = asyncio.Lock()  # held by a turn, and while the chat or the model is swapped

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    @property
    def chats(self) -> ChatStore:
        """For Pegboard's own screens. It may change."""
        return self._open_chat().store

    @property
    def chat_id(self) -> str:
        """It changes if another instance continues the chat, and this one moves to a branch."""
        return self._open_chat().id

    @property
    def messages(self) -> list[Message]:
        """The whole chat so far."""
        return self._chat.history if self._chat else []

    @property
    def last_request(self) -> str | None:
        """The text that `retry` would send again."""
        return request.text if (request := self._last_request()) else None

    @property
    def persona(self) -> personas.Persona:
        """The `name` and `text` of this chat's own system prompt. Both are empty for the default."""
        return personas.Persona(*self._open_chat().recorder.persona)

    async def start(self, resume: bool | str = False, *, live: bool = True, wait: bool = True) -> None:
        """Open a chat: with `resume`, the last one or that id's.

        The index and the model load in the background.
        A `live` assistant watches the plugins folders and answers from a partly built index.
        Without `wait` the folders are read in the background too, so a request is stored sooner.
        """
        self._upkeep.live = live
        try:
            store = ChatStore.of(self._loader.config.folders)
            chat_id = store.find(resume) if isinstance(resume, str) else store.latest() if resume else None
            self._chat = Chat(store, chat_id, self._emit)
        except StoreError as error:
            if not live:
                raise
            self._chat = Chat(ChatStore(None))
            self._emit(Notice(error.message, f"{error.hint} This chat is not saved."))
        except PegboardError as error:  # no such chat
            self._chat = Chat(store, None, self._emit)
            if not live:
                raise
            self._emit(Notice(error.message, f"{error.hint} This is a new chat."))
        if self._loader.config.system:
            self._chat.take_persona(self._persona)
        try:
            self.pinned = read_pins(self._pins_file)
        except PegboardError as error:
            self._emit(Notice(error.message, error.hint))
        self._loader.start()
        if wait:
            await self._read_catalogue()
        else:
            self._background.spawn(self._read_catalogue()).add_done_callback(lambda _: self._started.set())

    async def _read_catalogue(self) -> None:
        await self._upkeep.read()
        self._started.set()

    async def ask(self, text: str, attachment: str = "", *, images: Sequence[Source] = ()) -> str | None:
        """Run one turn and return the reply, or None after an `Error` event. Cancel it to stop.

        Each of `images` is a picture's path or its bytes.
        """
        return await self._send(text, attachment, images, again=False)

    async def resend(self, text: str, attachment: str = "", *, images: Sequence[Source] = ()) -> str | None:
        """As `ask`, in place of the last turn, which stays in the chat's exports."""
        return await self._send(text, attachment, images, again=True)

    async def retry(self, *, search: bool = False, tool: str | None = None) -> str | None:
        """Run the last turn again: through `search_tools`, or with a tool, which learns the request."""
        if not (last := self._last_request()):
            self._emit(Error("There is no turn to retry.", "Ask for something first."))
            return None
        if tool and not self._toolbox.get(tool):
            self._emit(Error(f"There is no tool {tool}.", "`pegboard plugins list` shows them all."))
            return None
        request = Request(last.text, last.attachment, search and not tool, tool, images=last.images)
        reply = await self._turn(request, again=True)
        if tool and reply is not None:
            worked = [
                m.call.arguments
                for m in self._last_turn()
                if isinstance(m, Result) and m.ok and m.call.id == tool
            ]
            self._learn(tool, "pick", worked[0] if worked else None)
        return reply

    async def mark_wrong(self) -> None:
        """Count the last turn's call against its tool, for requests like that one."""
        replies = [message for message in self._last_turn() if isinstance(message, Reply)]
        calls = [
            c
            for reply in replies
            for c in (*reply.calls, reply.awaiting)
            if c and c.plugin not in (PLUGIN, "")
        ]
        if not calls:
            self._emit(Notice("The last turn called no tool."))
        elif self._learn(calls[-1].id, "wrong"):
            self._emit(Notice(f"{one_line(calls[-1].id, 80)} now ranks lower for requests like that one."))

    def toggle_pin(self, tool_id: str) -> None:
        """A pinned tool is on offer in every turn."""
        try:
            self.pinned = toggle_pin(self._pins_file, tool_id)
        except PegboardError as error:
            self._emit(Notice(error.message, error.hint))
        if self._loader.agent:
            self._loader.agent.loop.offers.pinned = self.pinned

    def draft(self, text: str) -> None:
        """Say what the user has typed so far, so that it can be read ahead. Returns at once."""
        if self._loader.agent:
            self._loader.agent.draft(well_formed(text))

    async def new_chat(self) -> None:
        """Start an empty chat. The last one stays stored."""
        await self.open_chat(NEW_CHAT)

    async def open_chat(self, chat_id: str) -> None:
        """The start of an id is enough. Raises PegboardError if it names no chat."""
        await self._started.wait()
        async with self._changing:
            if self._loader.engine:
                await self._loader.settled()
            chat = Chat(self.chats, None if chat_id == NEW_CHAT else self.chats.find(chat_id), self._emit)
            if chat_id == NEW_CHAT:
                chat.take_persona(self._persona)
            self._chat = chat
            await self._loader.reopen()

    async def set_system(self, choice: str) -> None:
        """Give this chat a persona by its name, a system prompt as text, or `default`.

        The model reads the chat again. Raises PegboardError if one word names no persona.
        """
        persona = await asyncio.to_thread(personas.chosen, choice, self._loader.config.folders)
        await self._rebrief(lambda chat: chat.take_persona(persona))

    async def review_instructions(self) -> None:
        """Put each `AGENTS.md` to the approver again, and go on by the answers."""
        await self._briefing.review()
        await self._rebrief(lambda _: None)

    async def branch(self, before_last: int = 0) -> None:
        """Go on in a copy of the chat, without its last turns."""
        await self.open_chat(self.chats.branch(self.chat_id, before_last))

    async def switch_model(self, name: str) -> bool:
        """Go on with another model. If it fails there is an `Error` event, and the old one comes back."""
        await self._started.wait()
        config = self._loader.config.with_settings(model=name)
        async with self._changing:
            switching = self._loader.switch(config)
        await asyncio.wait([switching])
        return self._loader.config is config

    async def compact(self) -> int:
        """Move all but the last turn out of the context, and return the tokens that this frees."""
        async with self._changing:
            agent = await self._loaded()
            if not (freed := await agent.compact()):
                self._emit(Notice("There is nothing to compact."))
                return 0
            held, size = held_tokens(agent.chat.conversation), agent.chat.conversation.usage().size
            about = "about " if self._loader.engine and self._loader.engine.estimates else ""
            message = f"Freed {about}{counted(freed, 'token')}. The context now holds {held:,} of {size:,}."
            self._emit(Notice(message, "The chat is stored whole, and the model can recall earlier turns."))
            return freed

    async def think(self, on: bool | None = None) -> None:
        """Switch thinking on, off or over, for this run. Raises PegboardError if the model has no switch."""
        async with self._changing:
            await self._loaded()
            on = await self._loader.think(on)
        self._emit(Notice(f"Thinking is {'on' if on else 'off'} for this run."))

    async def prompt_text(self) -> str:
        """The prompt that the model was last sent, exactly."""
        try:
            return await self._loader.agent.chat.conversation.last_prompt() if self._loader.agent else ""
        except PegboardError as error:
            return error.message

    async def aclose(self) -> None:
        """End the model, the tools and the servers. Leaving `async with` does this."""
        await self._background.aclose()
        if self._loader.agent:
            await self._loader.agent.aclose()
        await asyncio.gather(
            self._runner.aclose(), *([self._loader.engine.aclose()] if self._loader.engine else [])
        )
        await asyncio.to_thread(self._toolbox.close)
        if self._chat:
            (store := self._chat.store).close()
            if store.overdue:
                self._emit(Notice(store.loss, DISK_HINT))

    async def _send(self, text: str, attached: str, sources: Sequence[Source], *, again: bool) -> str | None:
        try:
            images = await asyncio.to_thread(load_all, sources) if sources else ()
        except PegboardError as error:
            self._emit(Error(error.message, error.hint))
            return None
        request = Request(well_formed(text).strip(), well_formed(attached).strip(), images=images)
        return await self._turn(request, again=again)

    async def _turn(self, request: Request, *, again: bool) -> str | None:
        if not self._chat:
            await self._started.wait()
        async with self._changing:
            recorder = self._open_chat().recorder
            asked = User(request.text, request.attachment, images=request.images)
            with recorder.turn(asked):
                reply = await self._answer(request, again=again)
                if not self._loader.agent and not self._upkeep.live:  # no prompt to hand the request back to
                    recorder.add(asked)
                return reply

    async def _answer(self, request: Request, *, again: bool) -> str | None:
        await self._started.wait()
        if self._loader.has_failed and self._upkeep.live:  # the network may be back
            self._loader.start()
        await self._loader.settled()
        if not (self._loader.agent and await self._upkeep.before_turn()):
            return None
        try:
            with self._costs.paused():
                return await self._loader.agent.ask(self._with_named_skill(request), again=again)
        except PegboardError as error:
            self._emit(Error(error.message, error.hint))
            return None
        finally:
            self._upkeep.after_turn()

    async def _loaded(self) -> Agent:
        await self._started.wait()
        await self._loader.settled()
        if not self._loader.agent:
            raise PegboardError("No model is loaded.", "Choose one, and try again.")
        return self._loader.agent

    def _with_named_skill(self, request: Request) -> Request:
        """A request that starts with a skill's id loads it, even one that the model may not choose."""
        tool = self._toolbox.get("".join(request.text.split(maxsplit=1)[:1]).rstrip(":,"))
        is_named = tool and isinstance(tool.action, Skill) and not (request.tool or request.search)
        return replace(request, tool=tool.id) if tool and is_named else request

    async def _rebrief(self, change: Callable[[Chat], None]) -> None:
        await self._started.wait()
        async with self._changing:
            if self._loader.engine:
                await self._loader.settled()
            change(self._open_chat())
            await self._loader.reopen()

    async def _open_agent(self, engine: Engine) -> Agent:
        await self._started.wait()  # the head names the catalogue's branches
        assert self._chat
        settings = self._loader.config.settings
        brief = (await self._briefing.brief(self.persona, engine))._asdict()
        loop = loop_for(self._chat, self._toolbox, engine.profile, system=settings.system_prompt, **brief)
        loop.offers.pinned = self.pinned
        habits, cache = None, self._loader.config.folders.cache
        if engine.saves_states and suits_habits(engine, loop.setup):
            habits = Habits(engine, self._chat.store, self._toolbox, cache, settings.often_used_tools)
        writes = settings.write_examples and self._upkeep.live
        author = author_for(engine, self._toolbox.retriever, self._emit) if writes else None
        agent = Agent(loop, self._emit, read_ahead=settings.read_ahead, habits=habits, author=author)
        await agent.open(engine)
        return agent

    def _forget_costs(self) -> None:
        if self._counting:
            self._counting.cancel()
        self._costs = CostCounter()  # another model counts otherwise

    def _count_catalogue(self) -> None:
        async def count(agent: Agent) -> None:
            await agent.settled()
            tokens = await self._costs.count(self._catalogue.tools, agent.chat.conversation)
            self._emit(
                CatalogueCost(tokens, estimated=bool(self._loader.engine and self._loader.engine.estimates))
            )

        if self._counting:
            self._counting.cancel()
        if self._loader.agent and self._upkeep.live:
            self._counting = self._background.spawn(count(self._loader.agent))

    def _learn(self, tool_id: str, kind: Kind, arguments: Arguments | None = None) -> bool:
        try:
            self._toolbox.retriever.lessons.add(tool_id, self.last_request or "", kind, arguments)
        except PegboardError as error:
            self._emit(Notice(error.message, error.hint))
            return False
        self._upkeep.index()
        return True

    def _open_chat(self) -> Chat:
        assert self._chat, "start() comes first"
        return self._chat

    def _last_turn(self) -> list[Message]:
        return self._chat.last_turn if self._chat else []

    def _last_request(self) -> User | None:
        return next((message for message in self._last_turn() if isinstance(message, User)), None)
