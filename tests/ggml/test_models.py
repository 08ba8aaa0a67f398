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
LONG_TEXT = "".join(page.read_text() for page in sorted(ROOT.glob("docs/*.md")))[:60_000]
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
    command = [program, "-m", model, *device, "-ctk", cache, "-ctv", cache, "-t", "1", "-v", *map(str, flags)]
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report"
        variables = {
            "GGML_CLATTN_SEPARATE_MEMORY": MEMORIES.get(memory, "0"),
            "GGML_CLATTN_LEAST_WORK": least_work,
            "GGML_SCHED_DEBUG": "2",
            "LD_PRELOAD": f"{ROOT}/build/tests/libcount_transfers.so {ROOT}/build/tests/libflush_log.so",
            "TRANSFER_REPORT": str(report),
        }
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, check=False)
        log = done.stderr.decode(errors="replace")
        assert done.returncode == 0, log[-5000:]
        assert "Flash Attention was auto, set to disabled" not in log
        attending = set(re.findall(r"\(FLASH_ATTN\):.*?\[ *(\w+)", log))  # ggml prints five letters of each
        assert attending == ({"CPU"} if not memory else {"clatt", "CPU"} if "-ngl" in flags else {"clatt"})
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


# Only a model with a token for each byte gets past this context.
SHIFTING = ("-c", 256, "--context-shift", "--swa-full")


@each_memory
def test_the_context_shifts(gemma, memory):
    assert_same_tokens(gemma, memory, "f16", *SHIFTING, prompt=170, tokens=50)


def test_the_device_shifts_quantised_keys_as_ggml_does(gemma):
    by_ggml, by_device = (complete(gemma, m, "q8_0", *SHIFTING, prompt=170, tokens=50) for m in MEMORIES)
    assert by_device.printed == by_ggml.printed


def assert_same_perplexity(model, memory, cache):
    # A trained model needs a long text. Over 1,024 tokens, ggml's rounding of Q to q8_0 moves it by 0.3%.
    is_trained = model == os.environ.get("CLATTN_TEST_GGUF")
    text, context, chunks = (LONG_TEXT, 512, 20) if is_trained else (TEXT, 256, 4)

    def perplexity(memory):
        flags = ["-p", text, "-c", context, "-b", 2 * context, "--chunks", chunks]  # two sequences a batch
        log = run("llama-perplexity", model, memory, cache, *flags).log
        assert f"over {chunks} chunks" in log
        return float(re.search(r"PPL = ([\d.]+)", log)[1])

    print(found := perplexity(memory), expected := perplexity(None))
    assert found == pytest.approx(expected, rel=1e-3)


@each_memory
@each_cache
def test_perplexity_is_that_of_the_cpu(model, memory, cache):
    assert_same_perplexity(model, memory, cache)


@each_memory
def test_attention_with_sinks_is_taken(model_with_sinks, memory):
    assert_same_perplexity(model_with_sinks, memory, "f16")


@each_memory
@each_cache
def test_a_layer_on_the_cpu_keeps_its_attention_with_sinks(model_with_sinks, memory, cache):
    """`run` asserts that llama.cpp has left flash attention on, and that both backends compute some."""
    complete(model_with_sinks, memory, cache, "-ngl", 2)  # the last layer and the output


def test_only_the_row_of_the_mask_grows_with_the_context(model):
    def bytes_per_token(prompt):
        few, more = (complete(model, "separate", "f16", prompt=prompt, tokens=n).transferred for n in (2, 6))
        return (more - few) / 4

    complete(model, "separate", "f16")  # the check at first use transfers too
    short, long = bytes_per_token(100), bytes_per_token(2000)
    assert 0 < short < long <= short + 2 * 4096  # the longest row, in f16
