"""Makes the NumPy files that a command line names, in the shapes that its other flags imply."""

import itertools
import shlex

import numpy as np

HEADS, TOKENS, DIM, RING, PAGE = 2, 40, 64, 128, 16


def write_inputs(command, folder):
    flags = dict(itertools.pairwise([*shlex.split(command), ""]))
    random = np.random.default_rng(0)

    def numbers(flag):
        return [int(number) for number in flags[flag].split(",")]

    lists = [numbers(flag) for flag in ("--q-lens", "--kv-lens", "--left-pad") if flag in flags]
    batch = len(numbers("--cu-q")) - 1 if "--cu-q" in flags else max(map(len, lists), default=1)
    queries = max(numbers("--q-lens")) if "--q-lens" in flags else TOKENS
    keys = max(numbers("--kv-lens")) if "--kv-lens" in flags else queries
    keys += int(flags.get("--draft-steps", 0)) * queries
    pages = -(-keys // PAGE)

    def dense(sequences, tokens):
        return (sequences, *((tokens, HEADS) if flags.get("--layout") == "bshd" else (HEADS, tokens)), DIM)

    q = (numbers("--cu-q")[-1], HEADS, DIM) if "--cu-q" in flags else dense(batch, queries)
    if "--cu-kv" in flags:
        kv = (numbers("--cu-kv")[-1], HEADS, DIM)
    elif "--page-table" in flags:
        kv = dense(batch * pages, PAGE)
    else:
        kv = dense(batch, RING if "--ring" in flags else keys)

    shapes = {"--q": q, "--dout": q, "--k": kv, "--v": kv, "--bias": (queries, keys)}
    shapes |= {"--alibi": HEADS, "--sinks": HEADS}
    arrays = {flag: random.random(shape, np.float32) for flag, shape in shapes.items()}
    arrays["--mask"] = random.random((queries, keys)) < 0.5
    arrays["--page-table"] = np.arange(batch * pages).reshape(batch, pages)
    arrays["--aux"] = np.arange(keys) // 10
    for flag in arrays.keys() & flags.keys():
        np.save(folder / flags[flag], arrays[flag])
