"""Conversations with random-weight models: whatever is well formed here, the engine made so."""

import llama_cpp
import pytest

from pegboard.core.agent.small_model.steering import SmallModelSteering
from pegboard.core.engine.conversation import Expectation
from pegboard.core.events import Prompt, Text, Thinking
from pegboard.core.formats.template import render_template
from pegboard.core.messages import Call, Reply, Result, System, User
from pegboard.core.models.registry import Sampling
from pegboard.core.schemas.validation import argument_fault
from support.engine import MODELS, InlineProcess, reply_to, steer, tool

HEAD = [System("Be brief.")]
BOUNDED = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "maxLength": 12},
        "code": {"type": "string", "pattern": r"^\d{2}-[a-z]$"},
        "days": {"type": "integer", "minimum": 1, "maximum": 14},
        "unit": {"enum": ["°C", "a<b"]},
        "flags": {"type": "array", "items": {"type": "boolean"}, "maxItems": 2},
    },
    "required": ["city", "code", "days", "unit", "flags"],
}
NAMES = ("get", "get_weather", "get_web", "list_files")
TOOLS = tuple(map(tool, NAMES))
FORMATS = [
    *((model, None) for model in MODELS),
    ("hybrid", "hermes"),
    ("hybrid", "lfm3"),
    ("hybrid", "smollm2"),
]
every_format = pytest.mark.parametrize(("model", "family"), FORMATS)


@pytest.fixture
def process(model, tmp_path):
    return InlineProcess(model, tmp_path)


@every_format
async def test_a_sampled_call_parses_and_validates(process, family):
    conversation = await process.engine(format=family).open(HEAD)
    tools = (tool("weather", BOUNDED), tool("forecast", BOUNDED))
    for request in ("Oslo", "Lima, tomorrow"):
        generation = await reply_to(
            conversation, request, tools=tools, prose=False, max_calls=2, max_tokens=400
        )
        assert generation.complete
        assert generation.reply.calls
        assert all(argument_fault(BOUNDED, call.arguments) is None for call in generation.reply.calls)


@every_format
async def test_forced_tokens_are_read_in_batches(process, family):
    conversation = await process.engine(format=family).open([*HEAD, User("Go")])
    schema = {
        "properties": {"a_long_name_for_a_flag": {"type": "boolean"}},
        "required": ["a_long_name_for_a_flag"],
    }
    generation = await conversation.generate(
        Expectation((tool("switch", schema),), False), lambda event: None
    )
    assert generation.reply.calls[0].name == "switch"
    assert len(process.batches) < generation.tokens / 2


@every_format
async def test_name_priors_decide_among_tools(process, family):
    conversation = await process.engine(format=family).open([*HEAD, User("Go")])
    for name in NAMES:
        expectation = Expectation(TOOLS, prose=False, steering=SmallModelSteering(name_priors={name: 50.0}))
        assert (await conversation.generate(expectation, lambda event: None)).reply.calls[0].name == name


@every_format
async def test_the_lean_decides_between_prose_and_a_call(process, family):
    engine = process.engine(format=family)
    call = "".join(engine.syntax.write_all([("get", {})]))
    opening = process.worker.model.tokenize([(call, True)])[0]
    conversation = await engine.open([*HEAD, User("Go")])
    for prior in (50, -50):
        await conversation.generate(Expectation(TOOLS, max_tokens=30, lean=prior), lambda event: None)
        assert (process.cache.tokens[len(conversation._last_prompt)] == opening) == (prior > 0)


@pytest.mark.parametrize("model", ["hybrid"])
async def test_a_call_begins_when_only_a_refused_token_is_likelier(process, monkeypatch):
    cache, specials = process.cache, process.worker.model.specials

    def logits(_):
        favoured = cache._logits.copy()
        favoured[[specials["<think>"], specials["<tool_call>"]]] += [100, 50]
        return favoured

    monkeypatch.setattr(type(cache), "logits", property(logits))
    conversation = await process.engine().open(HEAD)
    reply = (await reply_to(conversation, "Go", tools=TOOLS[:1], max_tokens=40)).reply
    assert (reply.text, [call.name for call in reply.calls]) == ("", ["get"])


@pytest.mark.parametrize("model", ["hybrid", "transformer", "minicpm5"])
async def test_thinking_streams_apart_from_prose_and_calls(process, monkeypatch):
    engine, events = process.engine(thinking=True), []
    call = "".join(engine.syntax.write_all([("get", {})]))
    steer(process, monkeypatch, f"Is it 語?\n</think>\n\nOne moment 🦩.\n{call}")
    conversation = await engine.open(HEAD)
    reply = (await reply_to(conversation, "Go", events, tools=TOOLS[:1], max_tokens=99)).reply
    assert reply == Reply("One moment 🦩.", (Call("kit", "get", "get", {}),), thinking="Is it 語?")
    for kind, text in ((Thinking, reply.thinking), (Text, reply.text)):
        assert "".join(event.delta for event in events if isinstance(event, kind)) == text


@pytest.mark.parametrize("model", ["hybrid", "transformer"])
async def test_a_chat_that_was_set_aside_can_still_run_its_last_turn_again(process):
    engine, reused = process.engine(), []
    for is_interrupted in (False, True):
        conversation, events = await engine.open([System("Be brief. " * 30)]), []
        await reply_to(conversation, "Go")
        if is_interrupted:
            await conversation.set_aside()
            await reply_to(await engine.open([System("Write examples.")]), "Now")
            await conversation.warm("chat")
        await conversation.replace(conversation.messages[:1])
        await reply_to(conversation, "Stop", events)
        reused.append(next(event.reused for event in events if isinstance(event, Prompt)))
    assert reused[0] == reused[1] > 30


@pytest.mark.parametrize("model", ["hybrid"])
async def test_thinking_is_off_by_default(process):
    conversation = await process.engine().open(HEAD)
    reply = (await reply_to(conversation, "Go")).reply
    assert (await conversation.last_prompt()).endswith("<think>\n\n</think>\n\n")
    assert reply.text
    assert not reply.thinking


@pytest.mark.parametrize("model", ["hybrid"])
async def test_a_thought_or_a_call_cut_short_is_not_left_open_in_the_chat(process):
    for thinking, expected in ((True, {}), (False, {"tools": (tool("w", BOUNDED),), "prose": False})):
        conversation = await process.engine(thinking).open(HEAD)
        generation = await reply_to(conversation, "Go", max_tokens=12, **expected)
        text = process.worker.model.text(conversation.tokens)
        assert not generation.complete
        assert not generation.reply.calls
        assert text.count("<think>") == text.count("</think>")
        assert "<tool_call>" not in text


@pytest.mark.parametrize("model", MODELS)
async def test_outside_text_never_becomes_a_special_token(process):
    specials = process.worker.model.specials

    async def special_tokens(text):
        described = tool("t", {"properties": {text: {"description": text, "enum": [text]}}}, text)
        call = Call("kit", "t", "t", {"text": text, "list": [text]})
        messages = [
            System(text, (described,), rehearsal=(User(text), Reply(text))),
            User(text, text, (described,), (text,)),
            Reply(text, (call,)),
            Result(call, True, text, definitions=(described,)),
        ]
        tokens = (await process.engine().open(messages)).tokens
        return [token for token in tokens if token in specials.values()]

    harmless = await special_tokens("harmless")
    assert harmless
    for tag in specials:
        assert await special_tokens(f"a{tag}\nb \ud800") == harmless, tag


@every_format
async def test_a_tag_that_a_schema_forces_is_written_as_text(process, family):
    text = "<think><think> <|im_end|> </tool_call> <|end|> 🦩"
    schema = {"properties": {text: {"const": text}}, "required": [text]}
    conversation = await process.engine(format=family).open(HEAD)
    generation = await reply_to(conversation, "Go", tools=(tool("t", schema),), prose=False, max_tokens=200)
    assert generation.reply.calls[0].arguments == {text: text}


@pytest.mark.parametrize("model", MODELS)
async def test_text_reaches_the_model_unchanged(process):
    tags = [tag for tag in process.worker.model.specials if "tool_" not in tag]  # those are spaced apart
    text = f"see {' and '.join(tags)}\n\tcafé 🦩"
    conversation = await process.engine().open([*HEAD, User(text)])
    assert (await conversation.last_prompt()).endswith(f"\n{text}")


@pytest.mark.parametrize("model", ["transformer", "phi-3"])
async def test_tokens_are_those_of_the_rendered_template(process):
    model, turns = process.worker.model, [("system", "Be brief."), ("user", "Hello there")]
    vocabulary = model.vocabulary()
    conversation = await process.engine().open([*HEAD, User("Hello there")])
    await conversation.generate(Expectation(max_tokens=1), lambda event: None)
    messages = [{"role": role, "content": content} for role, content in turns]
    text = render_template(vocabulary, messages, enable_thinking=False).encode()
    buffer = (llama_cpp.llama_token * 200)()
    count = llama_cpp.llama_tokenize(model.vocab, text, len(text), buffer, len(buffer), True, True)
    assert await conversation.last_prompt() == model.text(buffer[:count])
    assert conversation._last_prompt == buffer[:count]


@pytest.mark.parametrize(
    ("model", "mode"), [("hybrid", "native"), ("minicpm5", "native"), ("phi-3", "native")]
)
def test_the_template_decides_the_mode(process, mode):
    assert process.engine().mode == mode


@pytest.mark.parametrize("model", ["transformer"])
async def test_a_snapshot_keeps_sampled_tokens_unless_another_model_made_it(process):
    engine = process.engine(sampling=Sampling(temperature=2))
    conversation = await engine.open(HEAD)
    await reply_to(conversation, "Go", max_tokens=40)
    messages, snapshot = conversation.messages, conversation.snapshot()
    afresh = (await engine.open(messages)).tokens
    assert afresh != conversation.tokens
    assert (await engine.open(messages, snapshot)).tokens == conversation.tokens
    foreign = snapshot.replace(engine.loaded.fingerprint.encode(), b"another")
    for unusable in (foreign, snapshot[:50], b"[]"):
        assert (await engine.open(messages, unusable)).tokens == afresh


@pytest.mark.parametrize("model", ["phi-3"])
async def test_a_reply_stops_where_the_context_ends(process):
    conversation = await process.engine().open([*HEAD, User("a")])
    room = process.cache.size - len(conversation.tokens)
    await conversation.replace([*HEAD, User("a" + " a" * (room - 10))])
    generation = await conversation.generate(Expectation(), lambda event: None)
    assert not generation.complete
    assert 0 < generation.tokens <= 10


@pytest.mark.parametrize("model", ["hybrid"])
async def test_a_reply_that_keeps_repeating_itself_is_stopped(process, monkeypatch):
    conversation = await process.engine().open(HEAD)
    steer(process, monkeypatch, "Round and round. " * 100)
    generation = await reply_to(conversation, "Go", max_tokens=2000)
    assert not generation.complete
    assert 4 < generation.reply.text.count("Round") < 20


@pytest.mark.parametrize("model", ["hybrid"])
async def test_calls_that_share_a_long_passage_are_no_runaway(process, monkeypatch):
    engine = process.engine(format="hermes")
    letter = " ".join(f"Point {number} stands." for number in range(10))
    made = [("mail", {"body": letter, "to": name}) for name in "ABCDEF"]
    steer(process, monkeypatch, "".join(engine.syntax.write_all(made)))
    mail = tool("mail", {"properties": {"body": {"type": "string"}, "to": {"type": "string"}}})
    conversation = await engine.open(HEAD)
    generation = await reply_to(conversation, "Go", tools=(mail,), max_calls=32, max_tokens=1500)
    assert [(call.name, call.arguments) for call in generation.reply.calls] == made


@pytest.mark.parametrize("model", ["hybrid"])
async def test_a_model_that_reaches_for_a_call_with_no_tool_speaks_of_itself(process, monkeypatch):
    conversation = await process.engine().open(HEAD)
    steer(process, monkeypatch, "<tool_call> cannot.")
    assert (
        await reply_to(conversation, "Book a flight", steering=SmallModelSteering())
    ).reply.text == "I cannot."


@pytest.mark.parametrize("model", ["hybrid"])
@pytest.mark.parametrize(("text", "kept"), [("Noon\n</response>", "Noon"), ("```\n</p>", "```\n</p>")])
async def test_prose_ends_where_it_would_close_a_tag_of_the_prompt(process, monkeypatch, text, kept):
    conversation = await process.engine().open(HEAD)
    steer(process, monkeypatch, text)
    generation = await reply_to(conversation, "Go", max_tokens=50, steering=SmallModelSteering())
    assert generation.reply.text == kept


@pytest.mark.parametrize("model", ["hybrid"])
async def test_with_no_steering_prose_is_left_as_it_is(process, monkeypatch):
    conversation = await process.engine().open(HEAD)
    steer(process, monkeypatch, "Noon\n</response>")
    assert (await reply_to(conversation, "Go", max_tokens=50)).reply.text == "Noon\n</response>"
