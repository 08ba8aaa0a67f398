"""llama.cpp's own programs, with the backend and without."""

import functools
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
TEXT = " ".join((ROOT / "LICENSE").read_text().split())
MEMORIES = {"shared": "0", "separate": "1"}

each_memory = pytest.mark.parametrize("memory", MEMORIES)
each_cache = pytest.mark.parametrize("cache", ["f16", "q8_0"])


class Run(NamedTuple):
    printed: bytes
    log: str
    transferred: int


@functools.cache
def run(program, model, memory, cache, *flags, least_work="0"):
    """With a `memory` of None, it runs on the CPU backend. A later flag wins."""
    device = ["--device", "clattn" if memory else "none"]
    command = [program, "-m", model, *device, "-ctk", cache, "-ctv", cache, "-t", "1", *map(str, flags)]
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report"
        variables = {
            "GGML_CLATTN_SEPARATE_MEMORY": MEMORIES.get(memory, "0"),
            "GGML_CLATTN_LEAST_WORK": least_work,
            "LD_PRELOAD": f"{ROOT}/build/tests/libcount_transfers.so {ROOT}/build/tests/libflush_log.so",
            "TRANSFER_REPORT": str(report),
        }
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, check=False)
        log = done.stderr.decode(errors="replace")
        assert done.returncode == 0, log
        assert report.exists() == bool(memory), "only the backend launches kernels, and it must"
        return Run(done.stdout, log, int(report.read_text().split()[0]) if memory else 0)


def complete(model, memory, cache, *flags, prompt=300, tokens=24, **options):
    greedy = ["--temp", 0, "--ignore-eos", "-no-cnv", "--no-display-prompt", "--no-warmup", "-c", 4096]
    return run(
        "llama-completion",
        model,
        memory,
        cache,
        *greedy,
        "-p",
        TEXT[:prompt],
        "-n",
        tokens,
        *flags,
        **options,
    )


def assert_same_tokens(model, memory, cache, *flags, **options):
    expected = complete(model, None, cache, *flags, **options).printed
    assert len(set(expected)) > 8
    assert complete(model, memory, cache, *flags, **options).printed == expected


@each_memory
@each_cache
def test_greedy_tokens_are_those_of_the_cpu(model, memory, cache):
    assert_same_tokens(model, memory, cache)


def test_small_calls_may_stay_with_ggml(model):
    assert_same_tokens(model, "shared", "f16", least_work="")


@each_memory
def test_the_context_shifts(model, memory):
    assert_same_tokens(
        model, memory, "f16", "-c", 256, "--context-shift", "--swa-full", prompt=170, tokens=50
    )


@each_memory
@each_cache
def test_perplexity_is_that_of_the_cpu(model, memory, cache):
    def perplexity(memory):
        flags = ["-p", TEXT, "-c", 256, "-b", 512, "--chunks", 4]  # two sequences in each batch
        return float(
            re.search(r"PPL = ([\d.]+)", run("llama-perplexity", model, memory, cache, *flags).log)[1]
        )

    print(found := perplexity(memory), expected := perplexity(None))
    assert found == pytest.approx(expected, rel=1e-3)


def test_only_the_row_of_the_mask_grows_with_the_context(model):
    def bytes_per_token(prompt):
        few, more = (complete(model, "separate", "f16", prompt=prompt, tokens=n).transferred for n in (2, 6))
        return (more - few) / 4

    complete(model, "separate", "f16")  # the check at first use transfers too
    short, long = bytes_per_token(100), bytes_per_token(2000)
    print(short, long)
    assert 0 < short < long <= short + 2 * 4096  # the longest row, in f16
