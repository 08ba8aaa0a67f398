#!/usr/bin/env python3
"""Fine-tunes SmolLM2 as a prefix language model on packed sequences, with eager attention and with clattn.

Each question is read in both directions, each answer causally, and no sequence sees another.
"""

import argparse
import sys
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.masking_utils import create_causal_mask

import clattn.transformers  # noqa: F401  (registers "clattn")

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LESSONS = [
    ("Who tends the lamp on Gull Rock?", " A heron named Tilde."),
    ("What does she burn in it?", " Dried kelp, and old tide tables."),
    ("When is it lit?", " Only on Thursdays."),
]


def pack(tokenizer: Any) -> torch.Tensor:
    """Returns the tokens, their positions, and their sequence's number if they are in its question, or -1."""
    columns = []
    for number, texts in enumerate(LESSONS):
        question, answer = tokenizer(texts).input_ids
        columns += [
            (token, n, number if n < len(question) else -1) for n, token in enumerate(question + answer)
        ]
    return torch.tensor(columns).T[:, None]


def fine_tune(name: str, attention: str, batch: torch.Tensor, steps: int) -> list[float]:
    model = AutoModelForCausalLM.from_pretrained(
        name, dtype=torch.float32, attn_implementation=attention
    ).train()
    optimiser = torch.optim.SGD(model.parameters(), lr=3e-3)
    tokens, positions, questions = batch
    losses = []
    for _ in range(steps):
        embedded = model.get_input_embeddings()(tokens)
        # A position of 0 starts a sequence, and the tokens of a block all see each other.
        mask = create_causal_mask(model.config, embedded, None, None, positions, block_sequence_ids=questions)
        labels = tokens.masked_fill(questions >= 0, -100)
        loss = model(inputs_embeds=embedded, attention_mask=mask, position_ids=positions, labels=labels).loss
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
    print(f"{attention:6}", *(f"{loss:.5f}" for loss in losses))
    return losses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="a model's name or folder (default: %(default)s)")
    parser.add_argument("--steps", type=int, default=4, choices=range(1, 1000), metavar="N")
    flags = parser.parse_args()
    batch = pack(AutoTokenizer.from_pretrained(flags.model))
    eager, ours = (
        torch.tensor(fine_tune(flags.model, name, batch, flags.steps)) for name in ("eager", "clattn")
    )
    same = torch.allclose(ours, eager, rtol=1e-4)
    print("The losses are the same." if same else "The losses differ.")
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
