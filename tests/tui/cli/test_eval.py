import json

import pytest

from pegboard.core.errors import EngineError, PegboardError
from pegboard.core.evaluation import attempts
from support.chat import TOOLS, write_everyday
from support.scripted import call
from support.suites import FILES, GREETING, LOG, WEATHER, case, invoke, json_lines, scripted, write_suite

OSLO = call("weather", city="Oslo")


@pytest.fixture
def model(monkeypatch):
    return scripted(monkeypatch)


@pytest.mark.embedder
def test_retrieval_is_reported_by_subset_beside_plain_cosine(tmp_path):
    mislabelled = case("odd", "Is it raining in Lima?", "order_part") | {"subset": "odd"}
    suite = write_suite(tmp_path, [WEATHER, LOG, FILES, mislabelled, GREETING | {"subset": "talk"}])
    (suite / "controls.jsonl").write_text(json.dumps(LOG))
    *cases, summary = json_lines("eval", suite)
    groups = summary["groups"]
    assert len(cases) == 6 and (groups["all"]["cases"], groups["controls"]["cases"]) == (5, 1)
    assert groups["all"]["ours"]["first_hit"] == groups["all"]["plain"]["first_hit"] == 0.75
    assert (groups["subset odd"]["ours"]["first_hit"], groups["subset talk"]["ours"]["offered"]) == (0, 0)
    assert "0.750" in invoke("eval", suite).stdout


@pytest.mark.embedder
def test_cases_can_run_against_another_suites_tools(tmp_path):
    suite = write_suite(tmp_path / "talk", [GREETING])
    tools = (suite / "tools.json").rename(tmp_path / "other.json")
    with pytest.raises(PegboardError, match=r"no tools\.json"):
        invoke("eval", suite)
    assert json_lines("eval", suite, "--tools", tools)[-1]["tools"] == len(TOOLS)


def test_each_kind_of_miss_is_counted_and_listed(tmp_path, monkeypatch):
    model = scripted(monkeypatch, kind="assisted")
    cases = [WEATHER | {"id": number} for number in range(4)]
    cases[1] |= {"arguments": {"city": ["Bergen"]}}
    suite = write_suite(tmp_path, [*cases, WEATHER | {"tools": ["nap"]}, WEATHER | {"id": "-", "tools": []}])
    model.replies = [OSLO, OSLO, call("weather", city=None), "word " * 100, OSLO, "Done.", OSLO]
    *trials, summary = json_lines("eval", suite, "--calls")
    misses = [None, "wrong arguments", "asked", "no call", "wrong tool", "not needed"]
    assert [trial["miss"] for trial in trials] == misses
    assert len(model.prompts) == 7 and trials[3]["attempt"]["tokens_written"] == 16
    counts = {k: (v["count"], v["of"]) for k, v in summary["results"][0].items() if isinstance(v, dict)}
    assert counts == {
        "reached": (2, 5),
        "right_tool": (3, 5),
        "right_arguments": (1, 5),
        "asked": (1, 5),
        "no_call": (1, 5),
        "not_needed": (1, 1),
        "invented": (0, 3),
    }
    shown = invoke("eval", suite, "--calls").stdout
    assert 'expected  suite.weather {"city": ["Bergen"]}\n  given     suite.weather {"city": "Oslo"}' in shown


def test_reached_counts_each_needed_tool_and_allows_one_spare_call(tmp_path, model):
    both = case("both", "What is the weather in Oslo? And show the server's log") | {
        "tools": ["weather", "server_log"]
    }
    suite = write_suite(
        tmp_path, [both, both | {"id": "half"}, both | {"id": "late", "tools": ["server_log"]}]
    )
    model.replies = [OSLO, call("server_log"), OSLO, "It rains.", OSLO, call("weather", city="Rome")]
    *trials, summary = json_lines("eval", suite, "--calls")
    assert [len(trial["attempt"]["called"]) for trial in trials] == [2, 1, 2]
    assert [summary["results"][0]["reached"][key] for key in ("count", "of")] == [3, 5]


def test_written_examples_count_only_in_a_run_that_asks_for_them(tmp_path, model):
    suite = write_suite(tmp_path, [case("stuck", "my thesis is trapped", "clear_print_queue")])
    for_printer = (
        "My thesis is trapped in the printer\nFree my trapped thesis from the queue\nIt will not print"
    )
    model.replies = [lambda prompt: for_printer if "Tool: clear" in prompt else "Oh my\nWell now\nAha"] * 99
    model.pid = 1
    before = json_lines("eval", suite)[0]
    after = json_lines("eval", suite, "--written")[0]
    assert after["ranked"][0] == "suite.clear_print_queue" and after["ranked"] != before["ranked"]
    asked = len(model.prompts)
    assert json_lines("eval", suite, "--written")[0]["ranked"] == after["ranked"]
    assert len(model.prompts) == asked >= len(TOOLS)
    assert json_lines("eval", suite)[0]["ranked"] == before["ranked"]


def test_an_optional_value_that_the_request_does_not_imply_counts_as_invented(tmp_path, model):
    anywhere = case("any", WEATHER["query"], "weather", city=["*"], units=[""])
    suite = write_suite(tmp_path, [WEATHER | {"id": number} for number in range(3)] + [anywhere])
    given = [
        {"city": "Oslo", "units": "imperial"},
        {"city": "Oslo", "units": "metric"},
        *[{"city": "Rome"}] * 2,
    ]
    model.replies = [call("weather", **each) for each in given]
    *trials, summary = json_lines("eval", suite, "--calls")
    assert [trial["invented"] for trial in trials] == [True, False, False, False]
    assert [trial["right_arguments"] for trial in trials] == [False, True, False, True]
    assert summary["results"][0]["invented"]["count"] == 1


def test_a_run_resumes_unless_something_that_it_depends_on_changed(tmp_path, model, home, monkeypatch):
    def cases_put(*options):
        model.prompts.clear()
        assert len(json_lines("eval", tmp_path, "--calls", *options)) == 4
        return len(model.prompts)

    write_suite(tmp_path, [WEATHER, LOG, FILES])
    model.replies = [OSLO, EngineError("It crashed.")]
    with pytest.raises(EngineError):
        cases_put()
    (saved,) = home.rglob("*.jsonl")
    saved.write_text(saved.read_text() + '\n["torn')
    assert [cases_put(), cases_put(), cases_put("--fresh"), cases_put("--definitions", "json")] == [
        2,
        0,
        3,
        3,
    ]
    write_suite(tmp_path, [WEATHER, LOG, FILES | {"query": "List my files"}])
    assert cases_put() == 1
    (home / "settings.toml").write_text("max_tools = 2")
    assert cases_put() == 3
    monkeypatch.setattr(attempts, "_code_digest", lambda: "edited")
    assert cases_put() == 3


@pytest.mark.parametrize("kind", ["native", "assisted"])
def test_menus_differ_in_what_the_model_is_shown(tmp_path, monkeypatch, kind):
    model = scripted(monkeypatch, kind=kind)
    json_lines("eval", write_suite(tmp_path, [WEATHER]), "--menus", "fit,top5,ours,ours_no_search")
    assert [prompt.count('"parameters":') for prompt in model.prompts] == [len(TOOLS), 5, 0, 0]
    assert ["search_tools" in prompt for prompt in model.prompts] == [False, False, True, False]
    assert all("weather in a city" in prompt for prompt in model.prompts)


def test_fit_stops_at_the_size_of_the_context(tmp_path, monkeypatch):
    model = scripted(monkeypatch, context=1024)
    spare = [{"name": f"spare_{number}", "description": "Does a spare job."} for number in range(60)]
    (tmp_path / "spare.json").write_text(json.dumps({"tools": spare}))
    json_lines("eval", write_suite(tmp_path, [WEATHER]), "--menus", "fit", "--tools", tmp_path / "spare.json")
    assert 700 < len(model.jobs[0].tokens) < 1024


@pytest.mark.parametrize("menu", ["ours", "top5"])
def test_earlier_turns_are_played_once_and_cases_do_not_see_each_other(tmp_path, model, menu):
    suite = write_suite(tmp_path, [LOG, FILES, WEATHER, GREETING])
    *trials, _ = json_lines("eval", suite, "--turns", "3", "--menus", menu)
    assert [trial["case"]["id"] for trial in trials] == ["rain", "hello"] and len(model.prompts) == 4
    assert LOG["query"] in model.prompts[-1] and FILES["query"] in model.prompts[-1]
    assert WEATHER["query"] not in model.prompts[-1]
    with pytest.raises(PegboardError, match="Turn 8 needs"):
        invoke("eval", suite, "--turns", "8")


def test_a_real_model_makes_a_call(tmp_path):
    trial, _ = json_lines("eval", write_suite(tmp_path, [WEATHER]), "--model", "smollm2-135m")
    assert trial["right_tool"] and trial["attempt"]["tokens_read"] > 0


def test_the_peer_is_the_bare_model_with_a_menu_of_five(tmp_path):
    suite = write_suite(tmp_path, [WEATHER, GREETING])
    *trials, summary = json_lines("eval", suite, "--menus", "peer", "--model", "smollm2-135m")
    assert [(result["menu"], result["cases"]) for result in summary["results"]] == [("peer", 2)]
    for attempt in (trial["attempt"] for trial in trials):
        assert "suite.weather" in attempt["offered"] and len(attempt["offered"]) == 5
        assert attempt["text"] and attempt["tokens_read"] > 0


@pytest.mark.embedder
def test_a_users_examples_are_held_out_and_weak_tools_named(tmp_path):
    vague = TOOLS[3] | {"name": "misc", "description": "Misc.", "examples": ["What is the weather in Rome?"]}
    folder = write_everyday(tmp_path / "plugins", [*TOOLS, vague])
    summary = json_lines("eval", "--plugins", folder)[-1]
    confusion = {"tool": "everyday.misc", "mistaken_for": "everyday.weather", "requests": vague["examples"]}
    assert confusion in summary["confusions"]
    assert "everyday.misc" in summary["thin"] and "everyday.weather" not in summary["thin"]
    assert len(summary["without_examples"]) == len(TOOLS) - 1
    assert "everyday.misc for everyday.weather" in invoke("eval", "--plugins", folder).stdout


def test_the_model_is_not_shown_the_example_that_it_is_tested_on(tmp_path, model):
    model.replies = [call("weather", city="Lima")]
    trial, _ = json_lines("eval", "--plugins", write_everyday(tmp_path / "plugins"), "--calls")
    assert trial["right_arguments"] and model.prompts[0].count("Lima") == 1
