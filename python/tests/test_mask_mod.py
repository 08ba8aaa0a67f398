"""Masks as Python functions, against what PyTorch makes of the same function."""

import random

import numpy as np
import pytest
import torch
from torch.nn.attention.flex_attention import and_masks, create_mask, or_masks

import clattn
from clattn import _devices
from clattn._mask_mod import Program, options_of, spans_of, trace
from reference import assert_near, assert_same_gradients, expected, inputs, visible_pairs

BATCH, HEADS, LENGTH = 2, 4, 37
DOCUMENTS = torch.tensor([[0] * 5 + [1] * 20 + [2] * 12, [0] * 30 + [1] * 7])
PREFIXES = torch.tensor([3, 21])
BLOCKS = torch.rand(5, 5, generator=torch.Generator().manual_seed(0)) < 0.6


def causal(b, h, i, j):
    return i >= j


def documents(b, h, i, j):
    return DOCUMENTS[b, i] == DOCUMENTS[b][j]


FUNCTIONS = {
    "window": and_masks(causal, lambda b, h, i, j: i - j < 7),
    "documents": and_masks(causal, documents),
    "prefixes": or_masks(causal, lambda b, h, i, j: j < PREFIXES[b]),
    "negative remainders": lambda b, h, i, j: ((i - j) % 4 == 1) | ((j - i) % -3 == -1),
    "negative quotients": lambda b, h, i, j: ((i - j) // 3 == -1) ^ ((i - j) // 8 == -2),
    "heads": lambda b, h, i, j: torch.where(h % 2 == 0, (i - j).abs() <= 2 * h, ~(j > i)),
    "negative indices": lambda b, h, i, j: BLOCKS[-1 - i // 8, j // 8],
    "wide integers": lambda b, h, i, j: (i * 1_000_000_007 + j * 998_244_353) % 5 < 2,
}


def dense(function, length=LENGTH):
    return create_mask(function, BATCH, HEADS, length, length, device="cpu")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_keeps_pythons_meaning(name):
    tensors = inputs(LENGTH, LENGTH)
    out = clattn.attention(*tensors, mask_mod=FUNCTIONS[name])
    assert_near(out, expected(*tensors, mask=dense(FUNCTIONS[name]))[0])


@pytest.mark.parametrize(
    "function",
    [
        lambda b, h, i, j: i.where(j > 9, 0 * i) >= j,
        lambda b, h, i, j: PREFIXES[1].where(i > 9, i) >= j,
        lambda b, h, i, j: sum(DOCUMENTS[b]) > i + j,
    ],
)
def test_methods_and_loops_keep_their_meaning(function):
    """On the host, since each expression would be another kernel."""
    text, values = trace(function)
    program = Program(text, values.int().numpy(), (BATCH, HEADS, LENGTH, LENGTH))
    assert (program.evaluate(program.result) == dense(function).numpy()).all()


def test_gradients():
    leaves, function = inputs(LENGTH, LENGTH, grad=True), FUNCTIONS["documents"]
    out = clattn.attention(*leaves, mask_mod=function)
    assert_same_gradients([out], expected(*leaves, mask=dense(function))[:1], leaves)


def test_new_values_and_sizes_compile_nothing():
    def attend(length, seed):
        torch.manual_seed(seed)
        ids, reach = torch.randint(3, (BATCH, length)).sort().values, 4 + seed

        def function(b, h, i, j):
            return (ids[b, i] == ids[b, j]) & (i - j < reach)

        tensors = inputs(length, length)
        out = clattn.attention(*tensors, mask_mod=function)
        assert_near(out, expected(*tensors, mask=dense(function, length))[0])

    attend(LENGTH, 0)
    before = _devices._create_plan.cache_info().misses
    attend(LENGTH, 1)
    attend(50, 2)
    assert _devices._create_plan.cache_info().misses == before


def test_a_function_compiles_whole():
    tensors, function = inputs(LENGTH, LENGTH), FUNCTIONS["documents"]
    compiled = torch.compile(clattn.torch.attention, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(*tensors, mask_mod=function), clattn.attention(*tensors, mask_mod=function))


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda b, h, i, j: i >= j and j > 2, clattn.UnsupportedError, "branches on an index"),
        (lambda b, h, i, j: i / 2 > j, clattn.UnsupportedError, "Write //"),
        (lambda b, h, i, j: i > j * 0.5, clattn.UnsupportedError, "0.5, which is not an integer"),
        (lambda b, h, i, j: torch.ones(99)[i] > j, clattn.UnsupportedError, "tensor of torch.float32"),
        (lambda b, h, i, j: [1, 2][b] > j, clattn.UnsupportedError, "not in lists"),
        (lambda b, h, i, j: (i >= j) | (h in {0, 1}), clattn.UnsupportedError, "in a set"),
        (lambda b, h, i, j: (i >= j) | (PREFIXES[:, None][b] == 3), clattn.UnsupportedError, "axes left"),
        (lambda b, h, i, j: torch.tensor(True).logical_and_(i >= j), clattn.UnsupportedError, "in place"),
        (lambda b, h, i, j: i.sin() > j, clattn.UnsupportedError, "calls 'sin'"),
        (lambda b, h, i, j: PREFIXES[h] > j, IndexError, r"index 3 of a tensor of the shape \(2,\)"),
        (lambda b, h, i, j: i % j == 0, ZeroDivisionError, "divides by zero"),
        (lambda b, h, i, j: i - j, TypeError, "must return a truth value"),
        ("i >= j", TypeError, "must be a function"),
    ],
)
def test_what_cannot_be_translated_raises(function, error, message):
    with pytest.raises(error, match=message):
        clattn.attention(*inputs(LENGTH, LENGTH), mask_mod=function)


def random_function(rng, depth):
    if depth:
        join, parts = rng.choice([and_masks, and_masks, or_masks]), (rng.randrange(depth), depth - 1)
        return join(*(random_function(rng, part) for part in parts))
    n, slots = rng.randrange(1, 12), torch.arange(LENGTH)
    sizes = torch.tensor([rng.randrange(LENGTH) for _ in range(BATCH)])
    table = torch.tensor([[rng.randrange(4) for _ in slots] for _ in range(BATCH)])
    table = table.sort().values if rng.random() < 0.7 else table
    real = slots >= sizes[:, None] if rng.random() < 0.5 else slots < sizes[:, None]
    return rng.choice(
        [
            causal,
            lambda b, h, i, j: i + n - 6 >= j,
            lambda b, h, i, j: j > i - n,
            lambda b, h, i, j: ~((i - j).abs() > n),
            lambda b, h, i, j: i // n == j // n,
            lambda b, h, i, j: (i - sizes[b]) // n == (j - sizes[b]) // n,
            lambda b, h, i, j: j < sizes[b],
            lambda b, h, i, j: real[b, j],
            lambda b, h, i, j: real[b, i] & real[b, j],
            lambda b, h, i, j: table[b, i] == table[b, j],
            lambda b, h, i, j: table[b, i] >= table[b, j],
            lambda b, h, i, j: table[b, i] != table[b, j],
        ]
    )


def shown_by(rules):
    if "cu_q" not in rules:
        return visible_pairs(BATCH, LENGTH, LENGTH, **rules)[0][:, 0]
    blocks = []
    for s, length in enumerate(np.diff(rules["cu_q"])):
        own = rules | {"prefix": rules["prefix"][s]} if "prefix" in rules else rules
        blocks.append(visible_pairs(1, length, length, **own)[0][0, 0])
    whole = torch.block_diag(*blocks).view(BATCH, LENGTH, BATCH, LENGTH)
    shown = torch.stack([whole[b, :, b] for b in range(BATCH)])
    assert shown.sum() == whole.sum()
    return shown


def test_the_rules_found_for_random_functions_hide_nothing_visible_and_are_exact_if_alone():
    rng, kinds = random.Random(0), set()
    for _ in range(400):
        function = random_function(rng, rng.randrange(3))
        visible = create_mask(function, BATCH, 1, LENGTH, LENGTH, device="cpu")[:, 0]
        text, values = trace(function, specialise=True)
        program = Program(text, values.int().numpy(), (BATCH, 1, LENGTH, LENGTH))
        assert np.array_equal(np.broadcast_to(program.evaluate(program.result)[:, 0], visible.shape), visible)
        options = options_of(program, spans_of(program), packs=True)
        shown = shown_by(options)
        assert torch.equal(shown & visible if "mask_fn" in options else shown, visible), options
        kinds |= set(options)
    assert kinds >= {"mask_fn", "prefix", "chunk", "window_left", "cu_q", "left_pad", "kv_lens"}
