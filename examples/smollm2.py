#!/usr/bin/env python3
"""Generates from a left-padded batch with eager attention and with clattn, and compares tokens and speed."""

import argparse
import sys
import time
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import clattn.transformers  # noqa: F401  (registers "clattn")

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = [
    "What is gravity?",
    "Write two sentences about a lighthouse keeper who has never seen a ship.",
    "How do I reverse a list in Python?",
]


def compare_generation(model: Any, tokenizer: Any, tokens: int) -> bool:
    chats = [[{"role": "user", "content": question}] for question in QUESTIONS]
    batch = tokenizer.apply_chat_template(
        chats, add_generation_prompt=True, padding=True, return_tensors="pt"
    )
    answers, rates = {}, {}
    for name in ("eager", "clattn"):
        model.set_attn_implementation(name)
        model.generate(**batch, max_new_tokens=2)  # compiles the kernels, or loads them
        start = time.perf_counter()
        text = model.generate(**batch, max_new_tokens=tokens, min_new_tokens=tokens, do_sample=False)
        answers[name] = text[:, -tokens:]
        rates[name] = answers[name].numel() / (time.perf_counter() - start)

    for question, answer in zip(QUESTIONS, tokenizer.batch_decode(answers["clattn"]), strict=True):
        print(f"> {question}\n{answer}\n")
    for name, rate in rates.items():
        print(f"{name:6} {rate:6.1f} tokens/s")
    same: bool = torch.equal(answers["eager"], answers["clattn"])
    print("The tokens are the same." if same else "The tokens differ.")
    return same


@torch.inference_mode()  # type: ignore[untyped-decorator]
def compare_prefill(model: Any, tokens: int, rounds: int = 4) -> None:
    prompt = torch.randint(model.config.vocab_size, (1, tokens))
    seconds: dict[str, list[float]] = {"sdpa": [], "clattn": []}
    for _ in range(rounds):
        for name, times in seconds.items():
            model.set_attn_implementation(name)
            start = time.perf_counter()
            model(prompt, logits_to_keep=1)
            times.append(time.perf_counter() - start)
    for name, times in seconds.items():
        print(f"{name:6} {min(times):6.2f} s for a prompt of {tokens} tokens, the best of {rounds}")


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="a chat model's name or folder (default: %(default)s)")
    parser.add_argument("--tokens", type=count, default=48, help="for each answer (default: %(default)s)")
    parser.add_argument(
        "--prefill", type=count, metavar="N", help="time a prompt of N tokens against sdpa instead"
    )
    flags = parser.parse_args()

    model = AutoModelForCausalLM.from_pretrained(flags.model, dtype=torch.float32)
    if flags.prefill:
        compare_prefill(model, flags.prefill)
        return 0
    tokenizer = AutoTokenizer.from_pretrained(flags.model, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return 0 if compare_generation(model, tokenizer, flags.tokens) else 1


if __name__ == "__main__":
    sys.exit(main())
