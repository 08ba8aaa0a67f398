"""Passes slices of keys round a ring of ranks, leaving out the ranks that do not need them.

At step t a rank works on the slice that started t ranks before it, while the one for its next step arrives.
A slice waits at a rank until it is due at the next one that needs it, and goes no further than the last.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import torch.distributed as dist

Tensors = tuple[torch.Tensor, ...]
Messages = list[tuple[int, Tensors]]  # each with the rank at the other end


class Ring:
    def __init__(self, group: Any, needs: Sequence[Sequence[bool]], lengths: Sequence[int]) -> None:
        """`needs[rank][owner]` says who needs whose slice, and `lengths` each one's extent on axis 2."""
        self.group, self.lengths = group, lengths
        self.rank: int = dist.get_rank(group)
        self.size = len(lengths)
        # For each slice, the steps at which it is worked on. Step 0 is at home.
        self.stops = [
            [step for step in range(self.size) if step == 0 or needs[self._ahead(owner, step)][owner]]
            for owner in range(self.size)
        ]

    def circulate(self, own: Tensors, work: Callable[[int, Tensors], None]) -> None:
        """Calls `work(owner, slice)` on this rank's own slice, and then on each that it needs."""
        held = {self.rank: own}
        for step in range(self.size):
            self._take_step(step, own, held, work)

    def circulate_and_sum(self, own: Tensors, work: Callable[[int, Tensors], Tensors]) -> Tensors:
        """The same for work that returns a slice's gradients. Each owner gets their sum, in float32."""
        totals = tuple(torch.zeros_like(t, dtype=torch.float32) for t in own)
        held = {self.rank: own}
        homeward: Messages = []

        def add(gradients: Tensors) -> None:
            for total, gradient in zip(totals, gradients, strict=True):
                total.add_(gradient)

        def work_and_route(owner: int, keys: Tensors) -> None:
            if owner == self.rank:
                add(work(owner, keys))
            else:
                homeward.append((owner, work(owner, keys)))

        # A step's gradients go straight home during the next one.
        for step in range(self.size + 1):
            sends, homeward = homeward, []
            was_away = step > 1 and step - 1 in self.stops[self.rank]
            receives = [(self._ahead(self.rank, step - 1), self._room(own, self.rank))] if was_away else []
            with self._exchange(sends, receives):
                if step < self.size:
                    self._take_step(step, own, held, work_and_route)
            for _, gradients in receives:
                add(gradients)
        return totals

    def _take_step(
        self, step: int, own: Tensors, held: dict[int, Tensors], work: Callable[[int, Tensors], None]
    ) -> None:
        owner = self._ahead(self.rank, -step)
        current = held.get(owner)
        sends: Messages = []
        receives: Messages = []
        for travelling in range(self.size):
            if step + 1 in self.stops[travelling]:
                last_stop = max(stop for stop in self.stops[travelling] if stop <= step)
                source, target = self._ahead(travelling, last_stop), self._ahead(travelling, step + 1)
                if source == self.rank:
                    sends.append((target, held.pop(travelling)))
                if target == self.rank:
                    held[travelling] = self._room(own, travelling)
                    receives.append((source, held[travelling]))
        if step == self.stops[owner][-1]:
            del held[owner]
        with self._exchange(sends, receives):
            if current is not None:
                work(owner, current)

    def _ahead(self, rank: int, steps: int) -> int:
        return (rank + steps) % self.size

    def _room(self, like: Tensors, owner: int) -> Tensors:
        return tuple(t.new_empty(*t.shape[:2], self.lengths[owner], t.shape[3]) for t in like)

    @contextmanager
    def _exchange(self, sends: Messages, receives: Messages) -> Iterator[None]:
        """The messages travel while the block runs. Two ranks post those between them in the same order."""
        outgoing = [(peer, t.contiguous()) for peer, tensors in sends for t in tensors]
        requests = [
            dist.irecv(t, group=self.group, group_src=peer) for peer, tensors in receives for t in tensors
        ]
        requests += [dist.isend(t, group=self.group, group_dst=peer) for peer, t in outgoing]
        try:
            yield
        finally:
            for request in requests:
                request.wait()
