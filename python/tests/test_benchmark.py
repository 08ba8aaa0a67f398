"""The benchmarks in tools, for what they compare and print. Their times are not looked at."""

import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from manual import ROOT


@pytest.fixture(autouse=True)
def _tools_can_be_imported(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")


@pytest.fixture
def executable():
    if not (ROOT / "build/clattn").exists():
        pytest.skip("build/clattn is not built")
    return ROOT / "build/clattn"


def test_the_benchmark_agrees_with_pytorch_and_prints_its_tables(executable):
    rows = ["f32 1x8x128x128 causal", "pages of 16 against contiguous"]
    command = [ROOT / "tools/bench_torch.py", executable, "--rounds", "1", "--only", "|".join(rows)]
    printed = subprocess.run([sys.executable, *command], stdout=subprocess.PIPE, text=True, check=True).stdout
    lines = [line for line in printed.splitlines() if any(row in line for row in rows)]
    assert len(lines) == len(rows)
    assert "blocked" in lines[0]
    assert "decode:cpu" in lines[1]


def test_the_speed_is_against_the_fastest_peer_and_a_wrong_peer_stops_the_run(monkeypatch):
    from benchmarks import against_torch, cases

    case, cpu = cases.Case("f32", 16, "full"), torch.device("cpu")
    wrong = torch.zeros(case.query_shape)
    ours = SimpleNamespace(store=lambda *_: [], time=lambda *_, saved: ("blocked", 0.5), load=lambda _: wrong)
    monkeypatch.setattr(against_torch, "forms_of", lambda *_: [lambda: wrong])
    with pytest.raises(SystemExit, match="ggml and PyTorch give different results"):
        against_torch.compare("short", case, ours, cpu, 1, 1, ["ggml"])
    monkeypatch.setattr(against_torch, "time_peer", lambda peer, *_: {"flex": 2e-9, "ggml": 1e-9}[peer])
    row = against_torch.compare("short", case, ours, cpu, 1, 1, ["flex", "ggml"])
    assert (row.rival, row.ratio, row.agrees) == ("ggml", 2e-9, False)


def test_the_cost_of_calls_is_measured_on_the_installed_package():
    command = [sys.executable, ROOT / "tools/bench_calls.py"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert "NumPy arrays" in printed
    assert "left to spin" in printed


@pytest.mark.parametrize("model", ["PaliGemma", "Gemma 3 with images", "Llama 4", "Packed Mistral"])
def test_the_memory_for_a_models_mask_grows_with_the_length_and_not_its_square(model):
    from bench_masks import allocated_bytes

    allocated_bytes(model, 2048)  # which makes the plan
    assert allocated_bytes(model, 20480) < 12 * allocated_bytes(model, 2048)


def test_the_hardware_report_sets_a_row_beside_pytorch(executable, tmp_path):
    row, report = "short: f32 1x8x128x128 causal", tmp_path / "report.md"
    flags = ["--device", "cpu", "--clattn", executable, "--only", row, "--candidates", "1"]
    places = ["--out", report, "--build-dir", tmp_path]
    command = [sys.executable, ROOT / "tools/hardware_report", *flags, *places, "--hang-seconds", "300"]
    subprocess.run(command, check=True)
    page = report.read_text().partition("## Record")[0]
    assert f"PyTorch: {torch.__version__}" in page
    timed, tuned = (line for line in page.splitlines() if line.startswith(f"| {row}"))
    assert re.search(r"\| blocked +\| [\d.]+ +\| [\d.]+ default \| [\d.]+x default \| \de-0[5-8] ", timed)
    assert "x default" in tuned


def test_a_row_that_differs_from_pytorch_fails_in_the_report():
    from report.child import Ending, Outcome
    from report.comparing import read_comparison

    ending = Ending(Outcome.PASSED, stdout='[driver] hello\n{"agrees": false, "difference": NaN}\n')
    read_comparison(ending)
    assert ending.outcome == Outcome.FAILED
    assert "differ by nan" in ending.reason


def test_a_search_that_is_cut_short_keeps_each_kernel_s_winner():
    from report.child import Ending, Outcome
    from report.tuning import read_search

    printed = """f16, head size 128
     2.000 ms     100.0 GFLOP/s  mma:nvidia [rows=128 keys=64]  built in
  rejected mma:nvidia [rows=256 keys=128]: it does not build
     1.000 ms     200.0 GFLOP/s  mma:nvidia [rows=64 keys=64]  best so far
     3.000 ms      66.7 GFLOP/s  mma:nvidia [rows=64 keys=32]
    10.000 ms      50.0 GFLOP/s  backward:gpu [rows=32 keys=32]  built in
"""
    ending = Ending(Outcome.UNFINISHED, stdout=printed)
    assert read_search(ending)["best"] == {"mma:nvidia": "rows=64 keys=64", "backward:gpu": "rows=32 keys=32"}
    assert ending.outcome == Outcome.PASSED


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_backends_that_decline_are_left_out(dtype, monkeypatch):
    """Of a GPU's backends, a CPU has only flash."""
    from benchmarks import against_torch, cases, tensors

    monkeypatch.setitem(against_torch.BACKENDS, "cpu", against_torch.BACKENDS["cuda"])
    case, cpu = cases.against_flash(dtype, 16, heads=1), torch.device("cpu")
    turns = against_torch.time_backends(tensors.random_inputs(case, cpu), tensors.torch_mask(case, cpu), 1)
    assert list(dict(turns)) == ["flash"]


H100 = SimpleNamespace(name="H100", gcnArchName="H100", major=9, minor=0, multi_processor_count=132)
T4 = SimpleNamespace(name="T4", gcnArchName="T4", major=7, minor=5, multi_processor_count=40)
MI210 = SimpleNamespace(name="Instinct MI210", gcnArchName="gfx90a:sramecc+:xnack-", major=9, minor=0)
ARC = SimpleNamespace(name="Arc A770")


@pytest.mark.parametrize(
    ("kind", "cards", "name", "architecture", "expected"),
    [
        ("cuda", [T4, H100], "NVIDIA H100", "sm_90", "cuda:1"),
        ("cuda", [MI210], "gfx90a", "gfx90a", "cuda:0"),
        ("xpu", [ARC], "Arc A770", "", "xpu:0"),
        ("cuda", [T4], "Arc A770", "", "finds T4"),
        ("cuda", [], "NVIDIA H100", "sm_90", "finds no GPU"),
    ],
)
def test_pytorch_gets_the_gpu_that_clattn_has(kind, cards, name, architecture, expected, monkeypatch):
    from benchmarks.same_device import use_same_device

    current = []
    for other in ("cuda", "xpu"):
        module = getattr(torch, other)
        monkeypatch.setattr(module, "is_available", lambda other=other: other == kind)
        monkeypatch.setattr(module, "device_count", cards.__len__)
        monkeypatch.setattr(module, "get_device_properties", cards.__getitem__)
        monkeypatch.setattr(module, "set_device", current.append)
    device = {"kind": "discrete GPU", "name": name, "architecture": architecture, "compute_units": 132}
    if expected.startswith("finds"):
        with pytest.raises(SystemExit, match=expected):
            use_same_device(device)
    else:
        assert str(use_same_device(device)) == expected
        assert current == [torch.device(expected).index]
