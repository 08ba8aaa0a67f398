"""The ring's schedule, for more ranks and stranger needs than processes could cover, on threads."""

import queue
import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch

from clattn import _ring

PATIENCE = 60  # seconds, after which the ranks are taken to be in a deadlock


class Network:
    """Stands in for torch.distributed. As there, a send ends only once its receive has been posted."""

    def __init__(self, size):
        self.posted = [[queue.SimpleQueue() for _ in range(size)] for _ in range(size)]
        self.sent = []

    def get_rank(self, group):
        return group

    def irecv(self, tensor, group, group_src):
        arrived = queue.SimpleQueue()
        self.posted[group_src][group].put((tensor, arrived))
        return SimpleNamespace(wait=lambda: arrived.get(timeout=PATIENCE))

    def isend(self, tensor, group, group_dst):
        room, arrived = self.posted[group][group_dst].get(timeout=PATIENCE)
        assert room.shape == tensor.shape
        self.sent.append((group, group_dst))
        arrived.put(room.copy_(tensor))
        return SimpleNamespace(wait=lambda: None)


@pytest.mark.parametrize("size", [1, 2, 4, 7])
@pytest.mark.parametrize("share", [0, 0.3, 0.7, 1])
def test_slices_reach_those_who_need_them_and_gradients_return(size, share, monkeypatch):
    chance = random.Random(size)
    needs = [[rank == owner or chance.random() < share for owner in range(size)] for rank in range(size)]
    lengths = [owner + 1 for owner in range(size)]
    network, visits = Network(size), defaultdict(list)
    monkeypatch.setattr(_ring, "dist", network)

    def slice_of(owner):
        return torch.full((1, 1, lengths[owner], 1), owner + 1.0)

    def run(rank):
        def work(owner, keys):
            assert torch.equal(keys[0], slice_of(owner))
            visits[rank].append(owner)
            return (keys[0] * 2**rank,)

        return _ring.Ring(rank, needs, lengths).circulate_and_sum((slice_of(rank),), work)

    with ThreadPoolExecutor(size) as threads:
        totals = list(threads.map(run, range(size)))
    for rank, (total,) in enumerate(totals):
        assert sorted(visits[rank]) == [owner for owner in range(size) if needs[rank][owner]]
        assert torch.equal(
            total, slice_of(rank) * sum(2**other for other in range(size) if needs[other][rank])
        )
    assert len(network.sent) == 2 * (sum(map(sum, needs)) - size)
