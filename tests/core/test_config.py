import re

import msgspec
import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from pegboard.core.config import PACKAGE, Config, ModelSettings, SamplingSettings, Settings, converted
from pegboard.core.errors import ConfigError
from pegboard.core.settings_file import SettingsFile
from support.plugins import write_settings

TABLES = (Settings, SamplingSettings, ModelSettings)
MANUAL = PACKAGE.joinpath("models.toml").resolve().with_name("docs") / "settings.md"


@pytest.mark.parametrize(
    ("text", "cause", "remedy"),
    [
        ('sytem_prompt = "x"', "sytem_prompt", '"system_prompt"'),
        ('Model = "x"', "Model", '"model"'),
        ("context = 2048", "context", '"context_size"'),
        ("[sampling]\ntemprature = 1", "sampling.temprature", '"temperature"'),
        ("temperature = 1", "temperature", "under [sampling]"),
        ('mode = "guided"', "mode", 'under [models."NAME"]'),
        ("[sampling]\nmax_tools = 3", "max_tools", "above the first"),
        ('[models.a]\nmode = "guidd"', "guidd", '"guided"'),
        ('[models.smollm2-1.7b]\nmode = "guided"', "7b", "quotes"),
        ("[sampling]\ntop_p = nan", "top_p", "range"),
        ('thinking = "yes"', "thinking", "true or false"),
        ("zzz = 1", "zzz", "max_tools"),
        ("model = mine", "line 1", "Correct"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(home, text, cause, remedy):
    write_settings(home, text)
    with pytest.raises(ConfigError, match=cause) as failure:
        Config.load()
    assert remedy in failure.value.hint


keys = st.sampled_from([key for table in TABLES for key in table.__struct_fields__]) | st.text(max_size=8)
values = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=4,
)


@given(st.dictionaries(keys, values, max_size=2))
def test_any_table_is_settings_or_an_error_with_a_remedy(table):
    try:
        assert isinstance(converted(table, Settings, "settings.toml"), Settings)
    except ConfigError as error:
        assert error.hint


@pytest.mark.parametrize(
    "before", ["# mine", "# mine\n[models.other]\nmode = 'native'", "# mine\n[models.'A.B']\nmode = 'native'"]
)
def test_a_models_table_is_written_beside_what_the_user_wrote(home, config, before):
    write_settings(home, before)
    file = SettingsFile(config.folders.settings, config.settings)
    file.set_for_model("a.b", {"mode": "guided", "layout": "head"})
    file.set("model", "a.b")
    settings = Config.load().settings
    written = [each for name, each in settings.models.items() if name.lower() == "a.b"]
    assert (settings.model, written) == ("a.b", [ModelSettings("guided", "head")])
    assert "# mine" in file.path.read_text()


def test_every_setting_is_described_and_the_manuals_example_is_valid():
    manual = MANUAL.read_text(encoding="utf-8")
    schemas = msgspec.json.schema(Settings)["$defs"]
    for table in TABLES:
        assert all(each["description"] for each in schemas[table.__name__]["properties"].values())
    example = tomlkit.parse(re.search("```toml\n(.*?)```", manual, re.DOTALL)[1]).unwrap()
    assert converted(example, Settings, MANUAL).sampling.temperature is not None
