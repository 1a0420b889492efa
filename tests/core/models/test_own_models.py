"""Models beyond the bundled list: the user's entries and settings, and names on the hub."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard.core.config import Config
from pegboard.core.errors import ConfigError, ModelError
from pegboard.core.models import inventory
from pegboard.core.models.choice import chat_model
from pegboard.core.models.quants import file_of_quant
from pegboard.core.models.registry import Sampling, Source, hub_entry, registry
from pegboard.core.models.store import Slot
from support.plugins import write_files, write_settings

MINE = '[chat.Mine]\r\nsources = [{ repository = "me/mine", file = "%s.gguf" }]\r\ncontext = 2048\r\n'
FILES = [
    *("mmproj-F16.gguf", "M-BF16.gguf", "M-F16.gguf", "M-UD-Q4_K_M.gguf", "M-Q4_K_M.gguf", "m.q4_0.gguf"),
    *("M-IQ4_XS.gguf", "Q8_0/M-Q8_0-00001-of-00002.gguf", "README.md"),
]


async def chosen(name=None):
    return await chat_model(Config.load(model=name), lambda event: None)


async def test_settings_change_only_what_they_name(hub, home):
    hub.add_gguf("qwen3.5-4b")
    write_settings(home, '[sampling]\ntemperature = 0\n[models."Qwen3.5-4B"]\nmode = "guided"')
    profile = (await chosen()).profile
    assert (profile.mode, profile.layout, profile.sampling) == ("guided", "append", Sampling(0, 0.8, 20, 1.5))
    hub.add_gguf("lfm3-1.7b")
    assert (await chosen("lfm3-1.7b")).profile.mode == "native"


async def test_an_own_entry_is_fetched_and_fetched_again_when_its_file_changes(hub, home):
    for version in ("a", "b"):
        hub.add("me/mine", f"{version}.gguf", content := b"GGUF" + version.encode())
        write_files(home, {"models.toml": '\ufeffdefault = "mine"\r\n' + MINE % version})
        model = await chosen()
        assert (model.name, model.path.read_bytes(), model.profile.context) == ("mine", content, 2048)


def test_an_own_entry_amends_a_listed_one(home, config):
    write_files(home, {"models.toml": '[chat."qwen3.5-4b"]\nsampling = { top_k = 7 }'})
    assert registry(config).chat["qwen3.5-4b"].sampling == Sampling(0.7, 0.8, 7, 1.5)
    assert registry().chat["qwen3.5-4b"].sampling.top_k == 20


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (MINE % "a" + "contxt = 1", '"context"'),
        ((MINE % "a").replace("Mine", '"../up"'), "cannot be the name"),
        ((MINE % "a").replace("Mine", "minilm"), "both"),
        ("[chat.x]\nabout = 'x'", "sources"),
        ("[chat.x]\nsources = [{ repository = 'a/b' }]", "exactly one"),
        ("default = 'smolm2-360m'", '"smollm2-360m"'),
        ("[embedders.minilm]\nbeside = 'minilm'", "no single embedder"),
        ("[embedders.granite]\nbeside = 'e5-smal'", '"e5-small"'),
        ("chat = 3", "table"),
        ("version = 2", "another version"),
    ],
)
def test_a_wrong_entry_names_its_file_and_cause(home, config, text, said):
    write_files(home, {"models.toml": text})
    with pytest.raises(ConfigError, match=r"models\.toml") as failure:
        registry(config)
    assert said in failure.value.message + failure.value.hint


async def test_a_model_named_on_the_hub_is_fetched_once_and_listed(hub, config):
    hub.add("Me/Mine-GGUF", "Mine-Q8_0.gguf", b"GGUF8")
    hub.add("Me/Mine-GGUF", "Mine-Q4_K_M.gguf", b"GGUF4")
    assert (await chosen("hf:Me/Mine-GGUF")).path.read_bytes() == b"GGUF4"
    model = await chosen("hf:Me/Mine-GGUF:q8_0")
    assert model.path.read_bytes() == b"GGUF8"
    hub.requests.clear()
    assert (await chosen(model.name), hub.requests) == (model, [])
    assert model.name in [slot.entry.name for slot in inventory.slots(config) if slot.state() == "ready"]


@pytest.mark.parametrize(
    ("quant", "file"),
    [("q4_k_m", "M-Q4_K_M"), ("UD-Q4_K_M", "M-UD-Q4_K_M"), ("F16", "M-F16"), ("m.q4_0.gguf", "m.q4_0")],
)
def test_a_quant_finds_its_file(quant, file):
    assert file_of_quant(FILES, Source("a/b", quant=quant)) == f"{file}.gguf"


def test_a_quant_that_cannot_be_had_says_what_can():
    with pytest.raises(ModelError) as failure:
        file_of_quant(FILES, Source("a/b", quant="Q4_K"))
    assert "IQ4_XS, Q4_0, Q4_K_M, Q8_0" in failure.value.hint


@given(st.lists(st.sampled_from(["a", "B", "/", ":", "..", ".", "-", "\\", " ", "a/b"]), max_size=7))
def test_no_hub_name_leaves_the_models_folder(parts):
    models = Config.load().folders.models.absolute()
    try:
        slot = Slot(models, hub_entry("hf:" + "".join(parts)))
    except ModelError as error:
        assert "hf:owner/repo:quant" in error.hint
    else:
        assert (slot.folder.parent, len(slot.folder.name.split("--"))) == (models, 4)
