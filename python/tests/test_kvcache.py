"""FlashAttention's function for decoding."""

import pytest
import torch

from clattn.torch import flash_attn_with_kvcache
from reference import DIM, assert_near, expected

SLOTS, NEW, LENGTHS = 40, 3, torch.tensor([9, 30], dtype=torch.int32)
PAGES = torch.tensor([[3, 9, 0, 7, 5], [8, 1, 6, 2, 4]], dtype=torch.int32)


def tensors(sequences=2):
    caches = [torch.randn(sequences, SLOTS, 2, DIM) for _ in range(2)]
    return torch.randn(2, NEW, 4, DIM), caches, [torch.randn(2, NEW, 2, DIM) for _ in range(2)]


def appended(cache, new, rows=(0, 1)):
    cache = cache.clone()
    for row, length, tokens in zip(rows, LENGTHS, new, strict=True):
        cache[row, length : length + NEW] = tokens
    return cache


def reference(q, k, v, **options):
    out, lse, _ = expected(*(x.transpose(1, 2) for x in (q, k, v)), **options)
    return out.transpose(1, 2), lse


@pytest.mark.parametrize("rows", [None, [4, 1]])
@pytest.mark.parametrize("pad", [None, [2, 11]])
def test_new_tokens_are_stored_and_seen(rows, pad):
    q, caches, new = tensors(5 if rows else 2)
    wanted = [appended(cache, tokens, rows or (0, 1)) for cache, tokens in zip(caches, new, strict=True)]
    tables = {"cache_batch_idx": rows and torch.tensor(rows), "cache_leftpad": pad and torch.tensor(pad)}
    results = flash_attn_with_kvcache(
        q, *caches, *new, cache_seqlens=LENGTHS, causal=True, return_softmax_lse=True, **tables
    )
    assert all(map(torch.equal, caches, wanted))
    pad = torch.tensor(pad or [0, 0])
    held = (cache[rows or [0, 1]] for cache in wanted)
    out, lse = reference(q, *held, causal=True, left_pad=pad, kv_lens=LENGTHS + NEW - pad)
    assert_near(results[0], out)
    assert_near(results[1], lse)


def test_pages():
    q, caches, new = tensors()
    pools = [cache.view(10, 8, 2, DIM)[PAGES.flatten().argsort()] for cache in caches]
    wanted = list(map(appended, caches, new))
    out = flash_attn_with_kvcache(
        q, *pools, *new, cache_seqlens=LENGTHS, block_table=PAGES, window_size=(9, 0)
    )
    assert all(
        torch.equal(pool[PAGES].flatten(1, 2), cache) for pool, cache in zip(pools, wanted, strict=True)
    )
    assert_near(out, reference(q, *wanted, window=10, kv_lens=LENGTHS + NEW)[0])


@pytest.mark.parametrize("interleaved", [True, False])
@pytest.mark.parametrize("causal", [True, False])
def test_rotary_embedding_of_part_of_a_head(interleaved, causal):
    """Without a causal or local mask, all the queries stand at the first new position."""
    q, caches, (k, v) = tensors()
    angles = torch.rand(SLOTS, 16) * 6
    real = torch.arange(0, 32, 2) if interleaved else torch.arange(16)
    imaginary = real + (1 if interleaved else 16)

    def rotated(x, advances):
        turns = torch.exp(1j * angles[LENGTHS[:, None] + torch.arange(NEW) * advances, None])
        x, turned = x.clone(), torch.complex(x[..., real], x[..., imaginary]) * turns
        x[..., real], x[..., imaginary] = turned.real, turned.imag
        return x

    wanted = appended(caches[0], rotated(k, True)), appended(caches[1], v)
    out = flash_attn_with_kvcache(
        q, *caches, k, v, angles.cos(), angles.sin(), LENGTHS, causal=causal, rotary_interleaved=interleaved
    )
    assert_near(caches[0], wanted[0])
    assert_near(out, reference(rotated(q, causal), *wanted, causal=causal, kv_lens=LENGTHS + NEW)[0])


def test_a_cache_that_is_only_read():
    q, caches, _ = tensors()
    assert_near(flash_attn_with_kvcache(q, *caches), reference(q, *caches)[0])
    assert_near(flash_attn_with_kvcache(q, *caches, cache_seqlens=7), reference(q, *caches, kv_lens=7)[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "k is given without cache_seqlens"),
        ({"cache_seqlens": SLOTS - 1}, "index 40 of a sequence's slots"),
        ({"cache_seqlens": 1, "cache_batch_idx": torch.tensor([0, 2])}, "index 2 of the cache's sequences"),
        ({"cache_seqlens": 1, "block_table": PAGES}, "index 3 of the cache's pages"),
    ],
)
def test_a_refused_call_leaves_the_cache_as_it_was(options, message):
    q, caches, new = tensors()
    before = [cache.clone() for cache in caches]
    with pytest.raises(ValueError, match=message):
        flash_attn_with_kvcache(q, *caches, *new, **options)
    assert all(map(torch.equal, caches, before))
