import asyncio
import json

from click.testing import CliRunner

from pegboard.core.config import Config
from pegboard.core.models.choice import chat_model, embedding_model, pull
from pegboard.tui.cli.doctor import doctor
from support import hub as hubs
from support.plugins import write_files, write_settings

hub = hubs.hub


def examine(*arguments):
    result = CliRunner().invoke(doctor, ["--json", *arguments], catch_exceptions=False)
    *findings, summary = map(json.loads, result.stdout.splitlines())
    troubles = [each for each in findings if each["status"] in ("fault", "warning")]
    assert all(each["hint"] for each in troubles)
    assert result.exit_code == (not summary["ok"])
    return {(each["check"], each["status"]): each["message"] + each["hint"] for each in findings}, summary


def test_the_self_test_finds_a_needless_head_layout_and_apply_mends_it(home):
    write_settings(home, 'model = "smollm2-135m"\n[models.smollm2-135m]\nlayout = "head"')
    for fetch in (chat_model, embedding_model):
        asyncio.run(fetch(Config.load(), lambda event: None))
    _, summary = examine("--apply")
    assert summary["ok"]
    assert len({(each["mode"], each["layout"]) for each in summary["self_test"]["trials"]}) == 3
    assert (
        summary["recommended"]["layout"] == Config.load().settings.models["smollm2-135m"].layout == "append"
    )
    assert not Config.load().folders.chats.exists()


def test_every_fault_is_found_in_one_run_and_nothing_is_downloaded(hub, home, config, monkeypatch):
    hub.add_gguf("qwen3.5-4b")
    hub.add_minilm()
    asyncio.run(pull("qwen3.5-4b", config, lambda event: None))
    with (config.folders.models / "qwen3.5-4b/model.gguf").open("r+b") as file:
        file.seek(1000)
        file.write(b"rot")
    broken = {"plugins/p.toml": "[[tools]", "cache/index/x.sqlite": "junk" * 99, "chats.sqlite": "junk" * 99}
    write_files(home, {"settings.toml": "max_tool = 3", **broken})
    monkeypatch.setattr("pegboard.core.models.sizes.free_memory", lambda: 0)
    hub.requests.clear()
    found, summary = examine()
    assert "max_tools" in found["settings", "fault"]
    assert "pegboard models pull minilm" in found["models", "fault"]
    assert "p.toml:1" in found["plugins", "fault"]
    assert {("memory", "fault"), ("index", "warning"), ("chats", "fault"), ("self-test", "skipped")} < set(
        found
    )
    assert (summary["faults"], hub.requests) == (6, [])


def test_a_file_that_llama_cpp_cannot_load_is_found_only_by_the_self_test(hub, config):
    hub.add_gguf("lfm3-1.7b")
    hub.add_minilm()
    for name in ("lfm3-1.7b", "minilm"):
        asyncio.run(pull(name, config, lambda event: None))
    found, summary = examine("--no-self-test")
    assert summary["ok"]
    assert "models use lfm3-1.7b" in found["models", "warning"]
    assert "could not be loaded" in examine()[0]["self-test", "fault"]
