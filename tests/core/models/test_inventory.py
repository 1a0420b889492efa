import pytest
from msgspec.structs import replace

from pegboard.core.config import Config, Folders
from pegboard.core.errors import ModelError
from pegboard.core.models import choice, inventory
from pegboard.core.models.store import Slot
from support.plugins import write_files

NAMES = ["hf:me/mine:q8_0", "mine", "minilm", "qwen3.5-4b"]


def ignore(event):
    pass


@pytest.fixture
async def exported(hub, config, home, tmp_path):
    write_files(home, {"models.toml": '[chat.mine]\nsources = [{ repository = "me/mine", quant = "Q8_0" }]'})
    hub.add("me/mine", "m-Q8_0.gguf", b"GGUF mine")
    hub.add_gguf("qwen3.5-4b")
    hub.add_minilm()
    entries = [(await choice.pull(name, config, ignore))[0] for name in NAMES]
    slots = [Slot(config.folders.models, entry) for entry in entries]
    inventory.export_models(slots, tmp_path / "stick", config, ignore)
    return tmp_path / "stick"


@pytest.fixture
def far(tmp_path):
    """Another machine, which has no network."""
    return Config(Folders(*(tmp_path / "far" / name for name in "abcd")), offline=True)


async def test_carried_models_run_with_no_network(exported, far):
    for _ in range(2):
        assert sorted(slot.entry.name for slot in inventory.import_models(exported, far, ignore)) == NAMES
    for name in NAMES[:2]:
        model = await choice.chat_model(far.with_settings(model=name), ignore)
        assert model.path.read_bytes() == b"GGUF mine"
    assert (await choice.embedding_model(far, ignore)).onnx.is_relative_to(far.folders.models)


async def test_a_copy_that_was_damaged_on_the_way_is_not_taken_in(exported, far):
    (exported / "mine/model.gguf").write_bytes(b"GGUF mime")
    with pytest.raises(ModelError, match=r"mine in .* is damaged"):
        inventory.import_models(exported, far, ignore)
    assert not list(far.folders.models.glob("mine/**/*.gguf"))


async def test_another_model_of_the_same_name_is_not_replaced(exported, far):
    entry = '[chat.mine]\nsources = [{ repository = "you/yours", quant = "Q8_0" }]'
    write_files(far.folders.config, {"models.toml": entry})
    with pytest.raises(ModelError, match="another model"):
        inventory.import_models(exported, far, ignore)


async def test_exporting_onto_the_models_folder_loses_nothing(exported, config):
    there = replace(config, folders=replace(config.folders, models=exported))
    slots = [slot for slot in inventory.slots(there) if slot.state() == "ready"]
    inventory.export_models(slots, exported, there, ignore)
    assert [slot.state(thorough=True) for slot in slots] == ["ready"] * len(NAMES)


async def test_a_model_is_removed_unless_it_is_being_fetched(exported, config):
    slot = Slot(config.folders.models, choice.entry_named("mine", config))
    with slot.held("fetch"), pytest.raises(ModelError, match="being fetched"):
        slot.remove()
    slot.remove()
    assert not slot.folder.exists()
    assert sum(each.state() == "ready" for each in inventory.slots(config)) == len(NAMES) - 1
