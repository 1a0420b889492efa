import pytest

from pegboard.core.doctor.machine import Build, judge_gpu, judge_instructions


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
