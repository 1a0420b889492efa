"""Prompts for a model that was trained on tools, in the words that it was trained on."""

from collections.abc import Callable, Container, Sequence
from datetime import date

from msgspec.structs import replace

from pegboard.core.formats.definitions import dumps
from pegboard.core.formats.frame import Frame
from pegboard.core.formats.instructions import DATE_FOLLOWS, SYSTEM_TEXT, Instructions
from pegboard.core.formats.markup import Markup
from pegboard.core.formats.prompt import Form, PromptWriter, Section
from pegboard.core.formats.syntax import Syntax
from pegboard.core.messages import Definition, Message, Result, System, User
from pegboard.core.tools import SKILLS, Arguments, Schema

# A model that has declined tools under one cue goes on doing so. The rarer one breaks that habit.
_POSSIBLE = "\nCall one only if the request asks for that action or data. Otherwise just answer."
_LIKELY = "\nAnswer knowledge, writing and code requests yourself. For an action or data, do not guess. "
# A skill's task is mostly writing, which the cue above says to do unaided.
_RULES = "\nThe user has rules for this task, which you do not know yet. Get them first. "
_UNFINISHED = "\nThe request is not done yet. Take the next step. "


class TaughtWriter(PromptWriter):
    shows_defaults = True

    def __init__(
        self,
        frame: Frame,
        syntax: Syntax,
        form: Form,
        specials: Container[str],
        instructions: Callable[[Sequence[Schema]], Instructions | None],
    ) -> None:
        super().__init__(frame, syntax, form, specials)
        self._from_template = instructions
        self._without_tools = instructions([])
        # Where the template never spells a call out, the model has not met its tags outside a reply.
        own = self._without_tools
        self._spells_calls = bool(syntax.opening) and (not own or syntax.opening in own.before + own.after)

    def listing(self, definitions: Sequence[Definition]) -> list[str]:
        return self.tagged(definitions)

    def offering(self, message: User) -> list[str]:
        if not message.cue:
            return super().offering(message)
        leads_with_a_skill = any(each.plugin == SKILLS for each in message.definitions[:1])
        return self._cued(message, _RULES if leads_with_a_skill else _LIKELY)

    def _user(self, message: User, previous: Message | None) -> list[Section]:
        own, today = self._without_tools, f"(Today is {date.today():%A %Y-%m-%d}."
        is_owed = own and DATE_FOLLOWS in own.before + own.after
        is_first = isinstance(previous, System) and previous.has_tools
        if is_owed and is_first and not any(note.startswith("(Today is ") for note in message.notes):
            message = replace(message, notes=(f"{today})", *message.notes))
        return super()._user(message, previous)

    def _rehearsed(self, head: System) -> list[Section]:
        return super()._rehearsed(replace(head, definitions=(), teaches_calls=False))  # with no date

    def _cued(self, message: User | Result, urging: str) -> list[str]:
        lines = [self.definition(each) for each in message.definitions]
        lines += [[f"{self.inert(alias)}: as listed above"] for alias in message.also_offered]
        lines += [[line] for line in self.naming(message)] if isinstance(message, User) else []
        if message.cue == "likely" and self._spells_calls:
            shape = self._syntax.write_all([("function_name", {"parameter": "value"})])
            cue = [urging, "Reply with a function call", ":\n", *shape]
        elif message.cue in ("likely", "again"):
            cue = [urging, "Reply with a function call", "."]
        else:
            cue = [_POSSIBLE]
        listed = [piece for line in lines for piece in ("\n", *line)]
        return [*(["<tools>", *listed, "\n</tools>"] if listed else []), *cue, "\n\n"]

    def _example_call(self, alias: str, arguments: Arguments) -> list[str]:
        return (
            super()._example_call(alias, arguments) if self._spells_calls else [self.inert(dumps(arguments))]
        )

    def _result(self, message: Result, place: int) -> list[Section]:
        """Tools that a result brings stand after it, as they do before a request, and the request follows.

        Inside the result a model reports them as done, and as the last thing read they pass for an order.
        """
        if self._syntax.added_tools or not message.request:
            return super()._result(message, place)
        offering = self._cued(message, _UNFINISHED)
        more = [Section("tools", ["\n", *offering]), Section("chat", [self.inert(message.request)])]
        if self._frame.results_are_the_users:
            return [*super()._result(replace(message, definitions=()), place), *more]
        content = [*self._pictures(message.images), self.inert(message.content) + "\n"]
        # Here the reply starts where the result ends.
        return self._as_result([Section("chat", content), *more], message, place)

    def _head(self, head: System) -> list[Section]:
        if not (head.has_tools and self._without_tools):
            return super()._head(head)
        tools = [self._syntax.tool_json(each) for each in head.definitions]
        if own := self._from_template(tools):
            listed = [each if isinstance(each, Markup) else self.inert(each) for each in own.tools]
        else:  # the template cannot write one of these
            own, listed = self._without_tools, self._definitions(head.definitions)
        after = own.after.removesuffix(self._closing(own))
        return [
            Section("system", _filled(own.before, self._system_text(head))),
            Section("tools", listed),
            Section("system", _filled(after, self._system_text(head))),
        ]

    def _after_head(self, head: System) -> str:
        if head.rehearsal or not (head.has_tools and self._without_tools):
            return super()._after_head(head)
        return self._closing(self._without_tools)

    def _closing(self, own: Instructions) -> str:
        """The end of the template's head, which belongs to the request that follows."""
        ends = (self._frame.reply_to_user, self._frame.system_to_user, "")
        return max(filter(own.after.endswith, ends), key=len)


def _filled(markup: str, system: str) -> list[str]:
    before, found, after = markup.partition(SYSTEM_TEXT)
    return [Markup(before), system, Markup(after)] if found else [Markup(markup)]
