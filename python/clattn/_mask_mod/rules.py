"""The structured mask that gives each query its span of keys."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._options import Constants
from .spans import Integers, Spans

_FAR = 1 << 40


def bounding_rules(spans: Spans) -> dict[str, Any]:
    """A window round all that is visible. It leaves the indices of queries and keys as they are."""
    sees, queries = spans.sees, np.arange(spans.end.shape[1])
    if not sees.any():
        return {"kv_lens": 0}
    ahead, behind = int((spans.end - 1 - queries)[sees].max()), int((queries - spans.begin)[sees].max())
    return {"causal": True, "align": "start", "q_offset": ahead, "window_left": ahead + behind}


def _fit(
    spans: Spans, firsts: Integers, starts: Integers, stops: Integers, slots: Integers
) -> tuple[int, dict[str, Any]] | None:
    """Sequence s has the flat queries from firsts[s], and the keys [starts[s], stops[s]).

    A query stands at its entry of `slots` plus an offset, which is the first result. The candidates come
    from the spans' edges, and count only if they give back every span.
    """
    begin, end, sees = spans.begin.ravel(), spans.end.ravel(), spans.sees.ravel()
    counts = np.diff(firsts, append=len(begin))
    start, stop = starts.repeat(counts), stops.repeat(counts)
    ahead, is_cut = end - 1 - slots, sees & (end < stop)
    offset = int(ahead[is_cut].min() if is_cut.any() else ahead[sees].max())
    own = slots + offset
    prefixes = np.maximum.reduceat(np.where(sees & (end > own + 1), end - start, 0), firsts)
    last = np.minimum(stop, np.maximum(own + 1, start + prefixes.repeat(counts)))
    order = {"prefix": Constants(prefixes.tolist())} if prefixes.any() else {"causal": True}

    candidates: list[tuple[dict[str, Any], Integers, Integers]] = [({}, start, last)]
    if (is_late := sees & (begin > start)).any():
        left, chunk = max(int((own - begin)[is_late].max()), 0), int((begin - start)[is_late].min())
        chunk_start = own - (own - start) % chunk
        candidates = [
            ({"window_left": left}, np.maximum(start, own - left), last),
            ({"chunk": chunk}, np.maximum(start, chunk_start), np.minimum(last, chunk_start + chunk)),
        ]
    for distance, first, after in candidates:
        if np.where(sees, (first == begin) & (after == end), first >= after).all():
            return offset, order | distance
    return None


def _padded_rules(spans: Spans, keys: int) -> dict[str, Any] | None:
    batch, queries = spans.end.shape
    sees, has_keys = spans.sees, spans.sees.any(1)
    starts = np.where(sees, spans.begin, _FAR).min(1) * has_keys
    stops = np.where(sees, spans.end, 0).max(1)
    lengths: dict[str, Any] = {"left_pad": Constants(starts.tolist())} if starts.any() else {}
    if (stops < keys).any():
        lengths["kv_lens"] = Constants((stops - starts).tolist())
    if ((spans.begin == starts[:, None]) & (spans.end == stops[:, None]))[has_keys].all():
        return lengths

    found = _fit(spans, np.arange(batch) * queries, starts, stops, np.tile(np.arange(queries), batch))
    if found is None:
        return None
    # Positions do not count padding, and q_offset is one for all: it has to count from a common start or end.
    (offset, rules), starts, stops = found, starts[has_keys], stops[has_keys]
    if (starts == starts[0]).all():
        return rules | lengths | {"align": "start", "q_offset": offset - int(starts[0])}
    if (stops == stops[0]).all():
        return rules | lengths | {"q_offset": offset + queries - int(stops[0])}
    return None


def _packed_rules(spans: Spans) -> dict[str, Any] | None:
    """For the batch's tokens end to end. A sequence ends wherever no pair crosses."""
    batch, length = spans.end.shape
    rows = np.arange(batch)[:, None] * length
    flat, tokens = Spans(spans.begin + rows, spans.end + rows, spans.exact), np.arange(batch * length)
    reach_back = np.minimum.accumulate(flat.begin.ravel()[::-1])[::-1]
    reach_on = np.maximum.accumulate(np.concatenate([[0], flat.end.ravel()[:-1]]))
    firsts = np.flatnonzero((reach_back >= tokens) & (reach_on <= tokens))
    offsets = np.append(firsts, len(tokens))
    found = _fit(flat, firsts, firsts, offsets[1:], tokens)
    if found is None:
        return None
    packing = dict.fromkeys(["cu_q", "cu_kv"], Constants(offsets.tolist()))
    return found[1] | packing | {"align": "start", "q_offset": found[0]}


def exact_rules(spans: Spans, keys: int, packs: bool) -> dict[str, Any] | None:
    if not spans.exact.all():
        return None
    rules = _padded_rules(spans, keys)
    if rules is None and packs and spans.end.shape[1] == keys and spans.sees.all():
        return _packed_rules(spans)
    return rules
