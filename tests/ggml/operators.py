#!/usr/bin/env python3
"""Runs cases of ggml's own test-backend-ops on the backend that GGML_BACKEND_PATH names.

A case fails if it is wrong, and also if the backend declines one that it should take.
"""

import argparse
import os
import random
import re
import subprocess
import sys

STORED = r"(f32|f16|bf16|q8_0|q4_0|q4_1|q5_0|q5_1|iq4_nl)\b"

# For each operator: what its parameters have, and the cases that the backend should take.
OPERATORS = {
    "FLASH_ATTN_EXT": ("hsk=", rf".*type_K(V={STORED}|={STORED},type_V={STORED})"),
    "SET_ROWS": ("type_idx=", rf"(type_src=f32,)?type(_dst)?={STORED}"),
    "CPY": ("type_src=", rf"type_src=(f32,type_dst={STORED}|{STORED},type_dst=f32)"),
    "SCALE": ("scale=.*bias=.*inplace=1", ""),
    "ROPE": ("n_dims=.*n_ctx=.*inplace=1", r".*mode=[02],"),
}
# These make another kernel, and compiling takes most of the time.
COMPILED = re.compile(r"\b(?:hs[kv]|type\w*|max_bias|logit_softcap)=[\w.]+")
CASES_OF_A_KERNEL = 6
# Every sample has this kernel, since only a copy out of blocks uses their decoder.
IN_EVERY_SAMPLE = ("type_src=q5_1", "type_dst=f32")


def verdicts(program, mode, operator, only):
    """The parameters of each case, and what the program said of it."""
    command = [program, mode, "-b", "clattn", "-p", OPERATORS[operator][0], "-o", only]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout
    return re.findall(rf"\b{operator}\((.*)\): (.*)", re.sub(r"\x1b\[[\d;]*m", "", printed))


def sample(cases, kernels, seed):
    by_kernel, choose = {}, random.Random(seed)
    for case in sorted(set(cases)):
        by_kernel.setdefault(tuple(COMPILED.findall(case)), []).append(case)
    groups = [by_kernel.pop(IN_EVERY_SAMPLE, [])]
    groups += choose.sample(list(by_kernel.values()), min(kernels, len(by_kernel)))
    return [case for group in groups for case in choose.sample(group, min(CASES_OF_A_KERNEL, len(group)))]


def check(args, operator):
    """Returns whether all is well."""
    listed = [case for case, _ in verdicts(args.program, "support", operator, operator)]
    wanted = [case for case in listed if re.match(OPERATORS[operator][1], case)]
    if args.kernels:
        wanted = sample(wanted, args.kernels, args.seed)
    only = ",".join(f"{operator}({case})" for case in wanted) if args.kernels else operator
    results = verdicts(args.program, "test", operator, only)
    passed = [case for case, verdict in results if verdict.endswith("OK")]
    wrong = [case for case, verdict in results if "FAIL" in verdict]
    failed = sorted({*wrong, *(set(wanted) - set(passed))})
    for case in failed:
        print(f"FAILED: {operator}({case}): {dict(results).get(case, 'it did not run')}")
    print(
        f"{operator}: {len(passed)} passed of {len(results)} that ran, and {len(listed)} in all", flush=True
    )
    return bool(wanted) and not failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="test-backend-ops")
    parser.add_argument("operators", nargs="*", default=list(OPERATORS))
    parser.add_argument("--kernels", type=int, help="sample the cases of so many kernels; default all cases")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    os.environ["GGML_CLATTN_LEAST_WORK"] = "0"
    return 0 if min(check(args, operator) for operator in args.operators) else 1


if __name__ == "__main__":
    sys.exit(main())
