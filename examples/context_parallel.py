#!/usr/bin/env python3
"""One sequence over several processes, forward and backward. Start it with torchrun."""

import torch
import torch.distributed as dist

import clattn.distributed
import clattn.torch

TOKENS, WINDOW = 4096, 1024


def main() -> None:
    dist.init_process_group("gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()

    # Each rank makes the whole sequence, only so that it can check its slice of the results.
    torch.manual_seed(0)
    whole = [torch.randn(1, 4, TOKENS, 64, requires_grad=True) for _ in "qkv"]
    q, k, v = (t.detach().tensor_split(ranks, dim=2)[rank].requires_grad_() for t in whole)

    out = clattn.distributed.attention(q, k, v, window=WINDOW)
    out.square().sum().backward()

    expected = clattn.torch.attention(*whole, window=WINDOW)
    expected.square().sum().backward()
    for found, wanted in zip(
        (out, q.grad, k.grad, v.grad), (expected, *(t.grad for t in whole)), strict=True
    ):
        torch.testing.assert_close(found, wanted.tensor_split(ranks, dim=2)[rank], rtol=1e-4, atol=1e-4)
    print(f"rank {rank}: the output and gradients of its {q.shape[2]} tokens match one process's")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
