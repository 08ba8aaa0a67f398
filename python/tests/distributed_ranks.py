"""What each rank of test_distributed.py runs: its slice against dense attention in float64."""

import datetime
import runpy
from unittest import mock

import pytest
import torch
import torch.distributed as dist

import clattn
import clattn.distributed
from manual import EXAMPLES, samples
from reference import DIM, assert_near, expected, visible_pairs

BATCH, HEADS, KV_HEADS = 2, 4, 2
LENGTHS = (40, 32, 33)
MASKS = [
    {},
    {"causal": True},
    {"window": 1},
    {"window": 10},
    {"window": 33},  # the third rank's first query just misses the first slice
    {"window": 34},
    {"prefix": 0},
    {"prefix": 40},
    {"prefix": 41},
    {"prefix": [3, 78]},
    {"window": 5, "prefix": 45, "keep_first": 42},
    {"window": 1, "keep_first": 2},
    {"window_left": 6, "window_right": 9},
    {"causal": True, "chunk": 8},
    {"window": 4, "q_offset": -72},  # the first slice passes over the second rank, and rows see nothing
]


def check(
    options, q_lens=LENGTHS, kv_lens=LENGTHS, group=None, dtype=torch.float32, sinks=False, layout="bhsd"
):
    rank, ranks = dist.get_rank(group), dist.get_world_size(group)
    q_lens, kv_lens = q_lens[:ranks], kv_lens[:ranks]
    print(f"rank {rank}: {options}, {q_lens} queries, {kv_lens} keys, {dtype}")  # a failure shows the last
    torch.manual_seed(0)
    shapes = [(HEADS, q_lens), (KV_HEADS, kv_lens), (KV_HEADS, kv_lens), (HEADS, q_lens)]
    *whole, dout = (torch.randn(BATCH, h, sum(n), DIM).to(dtype).double().requires_grad_() for h, n in shapes)
    dlse = torch.randn(BATCH, HEADS, sum(q_lens))
    own_sinks = torch.randn(HEADS, requires_grad=True) if sinks else None
    whole_sinks = own_sinks.detach().double().requires_grad_() if sinks else None

    def mine(tensor, lengths=q_lens):
        return tensor.detach().split(lengths, dim=2)[rank]

    def laid_out(tensor):
        return tensor.transpose(1, 2) if layout == "bshd" else tensor

    own = [mine(t, n).to(dtype).requires_grad_() for t, (_, n) in zip(whole, shapes, strict=False)]
    with (
        mock.patch.object(dist, "irecv", wraps=dist.irecv) as received,
        mock.patch.object(clattn._functions, "attention", wraps=clattn.attention) as attended,
        mock.patch.object(
            clattn._functions, "attention_backward", wraps=clattn.attention_backward
        ) as differentiated,
    ):
        out, lse = clattn.distributed.attention(
            *map(laid_out, own), group=group, layout=layout, sinks=own_sinks, return_lse=True, **options
        )
        received_forward = received.call_count
        out = laid_out(out)
        # With a sink every lse is finite, and can be part of the loss.
        ((out * mine(dout)).sum() + ((lse * mine(dlse)).sum() if sinks else 0)).backward()

    wanted, wanted_lse, _ = expected(*whole, **options, **({"sinks": whole_sinks} if sinks else {}))
    ((wanted * dout).sum() + ((wanted_lse * dlse).sum() if sinks else 0)).backward()
    assert out.dtype == dtype
    assert_near(out, mine(wanted))
    assert_near(lse, mine(wanted_lse), dtype=dtype)
    for part, leaf, (_, lengths) in zip(own, whole, shapes, strict=False):
        assert_near(part.grad, mine(leaf.grad, lengths), times=3)
    if sinks:
        dist.all_reduce(own_sinks.grad, group=group)
        assert_near(own_sinks.grad, whole_sinks.grad, times=3)

    # Just the slices that hold a visible key arrive, as K and V, and just their gradients return.
    visible, _ = visible_pairs(BATCH, sum(q_lens), sum(kv_lens), **options)
    sees = [[bool(block.any()) for block in rows.split(kv_lens, 3)] for rows in visible.split(q_lens, 2)]
    needed = sum(sees[rank][other] for other in range(ranks) if other != rank)
    needing = sum(sees[other][rank] for other in range(ranks) if other != rank)
    assert attended.call_count == differentiated.call_count == 1 + needed
    assert received_forward == 2 * needed
    assert received.call_count == 2 * (needed + needed + needing)


def check_large_scores():
    """Beyond an lse of 1024, the backward pass must not take one slice's keys for all of a row's."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(0)
    q, k, v, dout = torch.randn(4, 1, 2, 26 * ranks, DIM)
    q[..., 0] = k[..., 0] = 128  # adds 2048 to every score, whose last bit is then worth 2^-12
    own = [t.chunk(ranks, 2)[rank].requires_grad_() for t in (q, k, v)]
    clattn.distributed.attention(*own).backward(dout.chunk(ranks, 2)[rank])
    weights = (q.double() @ k.double().mT * DIM**-0.5).softmax(-1)
    dv = (weights.mT @ dout.double()).chunk(ranks, 2)[rank]
    assert (own[2].grad - dv).abs().max() <= 2**-8 * max(1, dv.abs().max())


def check_refusals():
    """Each rank must raise, or the next check would wait for it."""
    last = dist.get_rank() == dist.get_world_size() - 1
    x = torch.randn(1, 2, 26, DIM)
    for message, tensors, options in [
        ("window is 3 on rank 0, but 4 on rank", (x, x, x), {"window": 4 if last else 3}),
        (r"q is \(1, 2, .* but \(1, 1, ", (x[:, :1] if last else x, x, x), {}),
        ("a value for each key", (x, x, x[:, :, :5] if last else x), {}),
        ("four axes", (x[0], x[0], x[0]), {}),
        ("requires_grad is False on rank 0", (x.clone().requires_grad_(last), x, x), {}),
        ("does not take dropout, kv_lens", (x, x, x), {"dropout": 0.1, "kv_lens": 3}),
        ("layout", (x, x, x), {"layout": "sbhd"}),
        ("align", (x, x, x), {"causal": True, "align": "middle"}),
        ("keep_first", (x, x, x), {"window": 3, "keep_first": -1}),
        ("prefix", (x, x, x), {"prefix": -1}),
        ("multiples", (x, x, x), {"chunk": 8}),
        ("k has a head size of 8", (x, x[..., :8], x), {}),
    ]:
        with pytest.raises(ValueError, match=message):
            clattn.distributed.attention(*tensors, **options)

    for kind, message, fault in [
        (clattn.UnsupportedError, "does not take dropout", {"dropout": 0.1}),
        (clattn.UnsupportedError, "does not take mask", {"mask": x[0, 0, :, :26] > 0}),
        (clattn.UnsupportedError, "scale requires a gradient", {"scale": torch.ones((), requires_grad=True)}),
        (ValueError, "layout is 'sbhd'", {"layout": "sbhd"}),
        (ValueError, "matches no device", {"device": "no such"}),
        (TypeError, "q is a ndarray", {"q": x.numpy()}),
        (TypeError, "cannot pickle", {"prefix": (n for n in [1])}),
    ]:
        with pytest.raises(kind, match=message if last else rf"rank \d failed: .*{message}"):
            clattn.distributed.attention(**{"q": x, "k": x, "v": x} | (fault if last else {}))


def main():
    dist.init_process_group("gloo", timeout=datetime.timedelta(minutes=10))
    check_refusals()
    check_large_scores()
    for options in MASKS:
        check(options)
    check({"causal": True}, q_lens=(26, 0, 30))
    check({"causal": True, "align": "start"}, q_lens=(26, 30, 26), kv_lens=(0, 30, 25))
    check({"causal": True, "dropout": 0.0, "seed": 1, "ring": False, "draft_steps": 0})
    lengths = (8, 5, 0)[-dist.get_world_size() :]
    check({"causal": True, "chunk": 4}, q_lens=lengths, kv_lens=lengths)
    check({"window": 30, "scale": 0.2}, sinks=True, layout="bshd")
    check({"prefix": 50, "softcap": 2.0, "alibi": torch.tensor([0.2, 0.1, 0.05, 0.0])})
    check({"causal": True}, dtype=torch.bfloat16)
    if dist.get_world_size() == 3:
        pair = dist.new_group([1, 2])
        if dist.get_rank() > 0:
            check({"prefix": 45}, group=pair)

    tensors = {name: torch.randn(1, 2, 26, DIM, requires_grad=True) for name in "qkv"}
    (sample,) = samples("docs/distributed.md", "py")
    exec(sample, tensors)
    assert tensors["v"].grad.any()

    example = runpy.run_path(f"{EXAMPLES}/context_parallel.py")
    with mock.patch.object(dist, "init_process_group"):
        example["main"]()
    print("every check passed")


if __name__ == "__main__":
    main()
