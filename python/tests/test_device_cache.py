"""Transformers' generation with the keys and values on the device."""

import copy
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import clattn
from clattn.transformers import DeviceCache
from manual import ROOT
from models import IMAGE, PROMPT, assert_same_generation, batch, gemma3, models, paligemma

pytestmark = pytest.mark.usefixtures("one_thread")


def cache_of(name, **options):
    return DeviceCache(models(name)[1].config, **options)


@pytest.mark.parametrize("name", ["cohere2", "gpt_oss", "llama4_text"])
def test_a_left_padded_batch(name):
    assert_same_generation(name, batch((0, 3, 24)), cache_of(name, rollback=0))


def test_a_prompt_in_pieces():
    assert_same_generation("cohere2", batch(), cache_of("cohere2"), prefill_chunk_size=5)


@pytest.mark.parametrize("make", [paligemma, gemma3])
def test_a_prompt_with_images(make):
    assert_same_generation(make.__name__, make(), cache_of(make.__name__), suppress_tokens=[IMAGE])


def test_copies_of_a_prompts_cache_go_on_apart():
    inputs, prompt = batch(), cache_of("cohere2")
    with torch.no_grad():
        start = {name: tensor[:, :15] for name, tensor in inputs.items()}
        positions = (start["attention_mask"].cumsum(1) - 1).clamp(min=0)
        models("cohere2")[1](**start, position_ids=positions, cache=prompt)
    for _ in range(2):
        assert_same_generation("cohere2", inputs, copy.deepcopy(prompt))


def test_beam_search():
    assert_same_generation("cohere2", batch(), cache_of("cohere2"), num_beams=3)


def test_assisted_decoding():
    (eager, ours), tokens = models("cohere2"), batch()["input_ids"][:1]
    settings = {"max_new_tokens": 20, "do_sample": False}
    found = ours.generate(tokens, cache=cache_of("cohere2"), assistant_model=models("llama")[0], **settings)
    assert torch.equal(found, eager.generate(tokens, **settings))


def test_a_full_layer_grows_and_a_window_layer_does_not():
    (eager, ours), cache, sizes = models("cohere2"), cache_of("cohere2"), []
    tokens = torch.randint(1, 90, (1, 900))
    with torch.no_grad():
        for piece in tokens.tensor_split([20, 400, 899], 1):
            found = ours(piece, cache=cache).logits
            sizes.append([layer.cache.nbytes for layer in cache.layers])
        torch.testing.assert_close(found[:, -1], eager(tokens).logits[:, -1], rtol=0, atol=2e-4)
    assert sizes[-1][0] == sizes[0][0] and sizes[-1][1] > sizes[0][1]
    assert cache.nbytes == sum(sizes[-1])


def test_refusals():
    eager, ours = models("cohere2")
    with torch.no_grad():
        with pytest.raises(clattn.UnsupportedError, match='lacks attn_implementation="clattn"'):
            eager(**batch(), cache=cache_of("cohere2"))
        with pytest.raises(clattn.UnsupportedError, match="padding on the right"):
            ours.generate(**batch((0, 0, 0), (0, 4, 0)), cache=cache_of("cohere2"), max_new_tokens=3)
        cache = cache_of("cohere2")
        ours(**batch((0, 0, 0), (0, 4, 0)), cache=cache)
        with pytest.raises(clattn.UnsupportedError, match="cropping after padding on the right"):
            cache.crop(-4)


@pytest.mark.parametrize(
    ("method", "sources"),
    [("batch_select_indices", [2, 0]), ("reorder_cache", [2, 0, 0]), ("reorder_cache", [1, 0, 2])],
)
def test_cropping_is_refused_only_while_a_sequence_that_is_left_ends_in_padding(method, sources):
    cache = cache_of("cohere2")
    with torch.no_grad():
        models("cohere2")[1](**batch((0, 0, 0), (0, 4, 0)), cache=cache)
    getattr(cache, method)(torch.tensor(sources))
    if 1 in sources:
        with pytest.raises(clattn.UnsupportedError, match="cropping after padding on the right"):
            cache.crop(-4)
    else:
        cache.crop(-4)
        assert all(layer.cache.lengths == len(sources) * [PROMPT - 4] for layer in cache.layers)


COUNTING = """
import ctypes, torch
from clattn.transformers import DeviceCache
from models import models
model = models("cohere2")[1].requires_grad_(False)
counter = ctypes.c_size_t.in_dll(ctypes.CDLL(None), "transferred_bytes")
for cache in (lambda: DeviceCache(model.config), lambda: None):
    for length in (100, 2000):
        past = model(torch.ones(1, length, dtype=torch.long), cache=cache()).past_key_values
        for _ in range(2):
            before = counter.value
            model(torch.ones(1, 1, dtype=torch.long), cache=past)
        print(counter.value - before)
"""


def test_the_bytes_for_a_token_do_not_grow_with_the_context():
    counter = ROOT / "build/tests/libcount_transfers.so"
    if not counter.exists():
        pytest.skip("the C tests, which have the counter, are not built")
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    environment = os.environ | {"LD_PRELOAD": str(counter), "PYTHONPATH": paths}
    printed = subprocess.check_output([sys.executable, "-c", COUNTING], env=environment)
    short, long, copied_short, copied_long = map(int, printed.split())
    assert 0 < short == long
    assert copied_long > 10 * copied_short > 10 * short
