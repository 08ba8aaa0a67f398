"""Prefixes, images, chunks and packed sequences reach the kernel without a dense mask."""

import logging

import pytest
import torch
import transformers

from clattn import _devices
from models import (
    IMAGE,
    LEFT,
    PROMPT,
    WINDOW,
    assert_close,
    assert_same_generation,
    assert_same_logits,
    assert_same_training,
    batch,
    dense_parts,
    gemma3,
    models,
    packed,
    paligemma,
)

pytestmark = pytest.mark.usefixtures("one_thread")

CASES = {
    "paligemma": (paligemma, "prefix"),
    "gemma3": (gemma3, "mask_fn"),
    "llama4_text": (lambda: batch(LEFT), "chunk"),
    "llama": (packed, "cu_q"),
    "mistral": (packed, "cu_q"),
}


@pytest.mark.parametrize("name", CASES)
def test_logits_and_gradients(name, calls):
    make, rule = CASES[name]
    inputs = make()
    real = inputs.get("attention_mask", torch.ones(3, PROMPT))
    assert_same_logits(name, real.bool(), **inputs)
    assert_same_training(name, **inputs, labels=inputs["input_ids"].masked_fill(real.cumsum(1) < 2, -100))
    assert dense_parts(calls) == set()
    assert any(rule in options for options in calls)
    assert rule == "mask_fn" or not any("mask_fn" in options for options in calls)


@pytest.mark.parametrize("name", CASES)
def test_generation(name, calls):
    """Transformers keeps packed sequences apart only without a cache. Each row's last one goes on."""
    assert_same_generation(name, CASES[name][0](), suppress_tokens=[IMAGE])
    assert dense_parts(calls) == set()
    assert any(CASES[name][1] in options for options in calls)


def test_offsets_alone_keep_sequences_apart(calls):
    eager, ours = models("mistral")
    tokens, offsets = batch((0, 0, 0))["input_ids"][:1], torch.tensor([0, 12, PROMPT], dtype=torch.int32)
    with torch.no_grad():
        found = ours(tokens, cu_seq_lens_q=offsets, cu_seq_lens_k=offsets).logits
        assert_close(found, torch.cat([eager(part).logits for part in tokens.tensor_split([12], 1)], 1))
    assert {(options["cu_q"], options["window_left"]) for options in calls} == {((0, 12, PROMPT), WINDOW - 1)}


@pytest.mark.parametrize("use_cache", [True, False])
def test_a_prompts_offsets_are_refused_for_a_later_token(use_cache):
    offsets = dict.fromkeys(["cu_seq_lens_q", "cu_seq_lens_k"], torch.tensor([0, 12, PROMPT]))
    with pytest.raises(ValueError, match=f"cu_seq_lens_q ends at {PROMPT}, but must count all"):
        models("llama")[1].generate(
            batch()["input_ids"][:1], **offsets, use_cache=use_cache, max_new_tokens=2
        )


def test_a_function_that_cannot_be_translated_gives_a_dense_mask_and_says_so_once(calls, caplog):
    _devices.warn_once.cache_clear()
    tokens, logits = batch((0, 0, 0))["input_ids"], []
    for model in (*models("llama"), models("llama")[1]):
        mask = transformers.masking_utils.create_causal_mask(
            model.config,
            torch.zeros(3, PROMPT, 1),
            None,
            None,
            and_mask_function=lambda b, h, i, j: j >= i / 2,
        )
        with torch.no_grad(), caplog.at_level(logging.WARNING, "clattn"):
            logits.append(model(tokens, attention_mask=mask).logits)
    assert_close(logits[1], logits[0])
    assert dense_parts(calls) == {"mask"}
    assert caplog.text.count("building a dense mask") == 1
