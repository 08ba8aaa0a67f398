"""Prefixes, images, chunks and packed sequences reach the kernel without a dense mask."""

import logging

import pytest
import torch
import transformers

from clattn import _devices
from models import (
    IMAGE,
    PATCHES,
    PROMPT,
    WINDOW,
    assert_close,
    assert_same_generation,
    assert_same_logits,
    assert_same_training,
    batch,
    dense_parts,
    models,
)

pytestmark = pytest.mark.usefixtures("one_thread")

LEFT = (0, 3, 7)
LENGTHS = [[12, 1, PROMPT - 13], [PROMPT], [3, PROMPT - 3]]


def with_images(starts):
    inputs = batch(LEFT)
    for row, own in enumerate(starts):
        for start in own:
            inputs["input_ids"][row, start : start + PATCHES] = IMAGE
    return inputs | {"pixel_values": torch.randn(sum(map(len, starts)), 3, 12, 12)}


def paligemma():
    ends = torch.tensor([15, 22, 18])[:, None]
    return with_images([[0], [3], [7]]) | {"token_type_ids": (torch.arange(PROMPT) >= ends).long()}


def gemma3():
    inputs = with_images([[1, 14], [], [10]])
    return inputs | {"token_type_ids": (inputs["input_ids"] == IMAGE).long()}


def packed():
    positions = torch.stack([torch.cat([torch.arange(n) for n in row]) for row in LENGTHS])
    return {"input_ids": batch((0, 0, 0))["input_ids"], "position_ids": positions, "use_cache": False}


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


@pytest.mark.parametrize("name", ["paligemma", "gemma3", "llama4_text"])
def test_generation(name, calls):
    assert_same_generation(name, CASES[name][0](), suppress_tokens=[IMAGE])
    assert dense_parts(calls) == set()


def test_offsets_alone_keep_sequences_apart(calls):
    eager, ours = models("mistral")
    tokens, offsets = batch((0, 0, 0))["input_ids"][:1], torch.tensor([0, 12, PROMPT], dtype=torch.int32)
    with torch.no_grad():
        found = ours(tokens, cu_seq_lens_q=offsets, cu_seq_lens_k=offsets).logits
        assert_close(found, torch.cat([eager(part).logits for part in tokens.tensor_split([12], 1)], 1))
    assert {(options["cu_q"], options["window_left"]) for options in calls} == {((0, 12, PROMPT), WINDOW - 1)}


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
