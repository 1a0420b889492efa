import pytest

from pegboard.core.calibration import advice
from pegboard.core.config import Config
from pegboard.core.doctor.machine import Build, judge_gpu, judge_instructions
from pegboard.core.evaluation.self_test import SelfTest, Speed, Trial, best_of


def trials(*rows):
    return [Trial(mode, layout, right, 6, 1.0) for mode, layout, right in rows]


@pytest.mark.parametrize(
    ("rows", "best"),
    [
        ([("native", "append", 4), ("guided", "append", 5), ("native", "head", 5)], 0),
        ([("native", "append", 3), ("guided", "append", 5), ("guided", "head", 6)], 1),
        ([("native", "append", 3), ("guided", "append", 3), ("native", "head", 5)], 2),
        ([("native", "head", 5), ("guided", "head", 5), ("native", "append", 4)], 2),
        ([("native", "head", 6), ("guided", "head", 5), ("native", "append", 4)], 0),
    ],
)
def test_only_a_clear_lead_changes_the_mode_or_pays_for_the_head_layout(rows, best):
    tried = trials(*rows)
    assert best_of(tried) is tried[best]


def test_a_recommendation_holds_now_and_at_the_next_start(config):
    result = SelfTest("m-1.7b", Speed(100, 10), trials(("native", "append", 1), ("guided", "append", 5)))
    applied = advice.apply(result, config)
    assert applied.settings.models["m-1.7b"].mode == "guided"
    assert applied == Config.load()


@pytest.mark.parametrize(
    ("speed", "offered"),
    [(Speed(100, 10), None), (Speed(25, 6), "minicpm5-2b"), (Speed(2, 1), "smollm2-360m")],
)
def test_the_slower_the_machine_the_smaller_the_model_offered(config, speed, offered):
    entry = advice.quicker_model(speed, 2700, config)
    assert (entry and entry.name) == offered


@pytest.mark.parametrize(
    ("features", "flags", "status"),
    [
        (["AVX", "AVX2"], {"avx", "avx2", "avx512f"}, "ok"),
        (["SSE3"], {"avx", "avx2"}, "warning"),
        (["AVX", "AVX512"], {"avx"}, "fault"),
        (["NEON"], set(), "ok"),
    ],
)
def test_the_build_is_held_against_the_cpu(features, flags, status):
    finding = judge_instructions(Build("1", features, ["CPU"], False), flags)
    assert (finding.status, "GGML_NATIVE" in finding.hint) == (status, status != "ok")


def test_an_unused_gpu_gets_its_build_option():
    assert "-DGGML_CUDA=ON" in judge_gpu(Build("1", [], ["CPU"], False), "GGML_CUDA").hint
    assert judge_gpu(Build("1", [], ["CUDA", "CPU"], True), "GGML_CUDA").status == "ok"
