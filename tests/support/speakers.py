"""One script for the scripted engine and for the mock server: a reply is a text, or a list of calls."""

import json
import re

from llguidance import LLMatcher, LLTokenizer

from support import remote, scripted
from support.grammars import admits


class Local:
    name = None

    def __init__(self, process):
        self._process = process

    def script(self, *replies):
        self._process.replies = [each if isinstance(each, str) else self._calling(each) for each in replies]

    @property
    def prompts(self):
        return self._process.prompts

    def _calling(self, made):
        def reply(prompt):
            matcher = LLMatcher(LLTokenizer("byte"), self._process.jobs[-1].grammar)
            text = scripted.calls(*made)
            assert admits(matcher, text), f"the grammar refuses {made}"
            return text

        return reply


class Served:
    def __init__(self, mock):
        self.name = mock.url
        self.mock = mock

    def script(self, *replies):
        self.mock.replies = [_saying(each) if isinstance(each, str) else _calling(each) for each in replies]

    @property
    def prompts(self):
        return ["\n".join(message["content"] for message in each["messages"]) for each in self.mock.prompts]


def _saying(text):
    return [*(remote.delta(content=piece) for piece in re.findall(r"(?s).{1,5}", text)), remote.delta("stop")]


def _calling(made):
    written = [json.dumps({"name": name, "arguments": arguments}) for name, arguments in made]
    calls = [
        {"index": at, "id": f"c{at}", "function": {"name": "call_tool", "arguments": text}}
        for at, text in enumerate(written)
    ]
    return [*(remote.delta(tool_calls=[each]) for each in calls), remote.delta("tool_calls")]
