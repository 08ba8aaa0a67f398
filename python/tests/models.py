"""Small random models, each under eager attention and under clattn, and comparisons of the two."""

import copy
import functools

import torch
import transformers

import clattn.transformers  # noqa: F401  (registers "clattn")

WINDOW, PROMPT, GENERATED = 8, 27, 20
# One head size, so that the models share kernels. Large weights make the attention far from uniform.
SIZES = {"vocab_size": 97, "hidden_size": 64, "intermediate_size": 32, "num_hidden_layers": 2}
SIZES |= {"initializer_range": 0.15, "pad_token_id": 0, "bos_token_id": None, "eos_token_id": None}
GROUPED = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 64}
HEADS = GROUPED | {"sliding_window": WINDOW}
MIXED = {**SIZES, **HEADS, "layer_types": ["sliding_attention", "full_attention"]}
DECODERS = {
    "mistral": SIZES | HEADS,
    "gemma2": MIXED | {"attn_logit_softcapping": 2.0, "query_pre_attn_scalar": 48},
    "gemma3_text": MIXED | {"query_pre_attn_scalar": 48},
    "cohere2": MIXED | {"logit_scale": 1.0},
    "gpt_oss": MIXED | {"num_local_experts": 2, "num_experts_per_tok": 2},
}
WIDE = SIZES | {"hidden_size": 128, "num_attention_heads": 2}
IMAGE, PATCHES = 96, 9
LEFT = (0, 3, 7)
LENGTHS = [[12, 1, PROMPT - 13], [PROMPT], [3, PROMPT - 3]]
VISION = {"hidden_size": 64, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
VISION |= {"image_size": 12, "patch_size": 4, "vision_use_head": False}
SEES = {"vision_config": VISION, "image_token_index": IMAGE}
EXPERTS = {"num_local_experts": 2, "intermediate_size_mlp": 32}
T5 = {"dropout_rate": 0.0, "decoder_start_token_id": 0}
OTHERS = {
    "bert": WIDE | {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0},
    "modernbert": WIDE | {"local_attention": WINDOW, "cls_token_id": 1, "sep_token_id": 2},
    "llama": SIZES | GROUPED,
    "llama4_text": SIZES | GROUPED | EXPERTS | {"attention_chunk_size": WINDOW, "no_rope_layers": [1, 0]},
    "paligemma": {"text_config": SIZES | GROUPED | {"model_type": "gemma"}, "projection_dim": 64} | SEES,
    "gemma3": {"text_config": DECODERS["gemma3_text"], "mm_tokens_per_image": PATCHES} | SEES,
    "bloom": {"vocab_size": 97, "hidden_size": 128, "n_layer": 1, "n_head": 2},
    "t5": {"vocab_size": 97, "d_model": 64, "d_kv": 64, "d_ff": 32, "num_layers": 1, "num_heads": 2} | T5,
}
HEAD_OF = {
    "bert": transformers.AutoModelForMaskedLM,
    "modernbert": transformers.AutoModelForMaskedLM,
    "t5": transformers.AutoModelForSeq2SeqLM,
    "paligemma": transformers.AutoModelForImageTextToText,
    "gemma3": transformers.AutoModelForImageTextToText,
}


@functools.cache
def models(name, **changes):
    """The same weights under eager attention and under clattn."""
    pair = []
    for implementation in ("eager", "clattn"):
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(name, **copy.deepcopy((DECODERS | OTHERS)[name] | changes))
        head = HEAD_OF.get(name, transformers.AutoModelForCausalLM)
        pair.append(head.from_config(config, attn_implementation=implementation).eval())
        if name == "gemma3":  # it starts with zeros here, and would be blind
            torch.nn.init.normal_(pair[-1].model.multi_modal_projector.mm_input_projection_weight, std=0.15)
    return pair


def batch(left=(0, 3, 12), right=(0, 0, 0)):
    tokens = torch.randint(1, IMAGE, (3, PROMPT), generator=torch.Generator().manual_seed(1))
    slots = torch.arange(PROMPT)
    real = (slots >= torch.tensor(left)[:, None]) & (slots < PROMPT - torch.tensor(right)[:, None])
    return {"input_ids": tokens * real, "attention_mask": real.long()}


def with_images(starts):
    inputs = batch(LEFT)
    for row, own in enumerate(starts):
        for start in own:
            inputs["input_ids"][row, start : start + PATCHES] = IMAGE
    return inputs | {"pixel_values": torch.randn(sum(map(len, starts)), 3, 12, 12)}


def paligemma():
    ends = torch.tensor([15, 22, 18])[:, None]
    return with_images([[0], [3], [7]]) | {"token_type_ids": (torch.arange(PROMPT) >= ends).long()}


def gemma3():
    inputs = with_images([[1, 14], [], [10]])
    return inputs | {"token_type_ids": (inputs["input_ids"] == IMAGE).long()}


def packed():
    positions = torch.stack([torch.cat([torch.arange(n) for n in row]) for row in LENGTHS])
    return {"input_ids": batch((0, 0, 0))["input_ids"], "position_ids": positions, "use_cache": False}


def assert_close(found, expected, message=None):
    bound = 5e-5 * max(1.0, expected.abs().max().item())
    torch.testing.assert_close(found, expected, rtol=0, atol=bound, msg=lambda text: f"{message}: {text}")


def assert_same_logits(name, rows=..., **inputs):
    with torch.no_grad():
        expected, found = (model(**inputs).logits for model in models(name))
    assert found.isfinite().all()
    assert_close(found[rows], expected[rows], name)


def assert_same_generation(name, inputs, cache=None, **settings):
    """`cache` serves clattn's model alone."""
    settings |= {"max_new_tokens": GENERATED, "return_dict_in_generate": True, "output_logits": True}
    eager, ours = models(name)
    expected = eager.generate(**inputs, do_sample=False, **settings)
    found = ours.generate(
        **inputs, do_sample=False, **settings, **({} if cache is None else {"cache": cache})
    )
    assert len(found.logits) == GENERATED
    assert torch.equal(found.sequences, expected.sequences)
    assert_close(torch.stack(found.logits), torch.stack(expected.logits), name)


def assert_same_training(name, **inputs):
    eager, ours = (copy.deepcopy(model).train() for model in models(name))
    for model in (eager, ours):
        model(**inputs).loss.backward()
    for (parameter, expected), found in zip(eager.named_parameters(), ours.parameters(), strict=True):
        # A key's bias shifts all of a query's scores alike, so its gradient is rounding alone.
        if expected.grad is not None and not parameter.endswith(("key.bias", "k_proj.bias")):
            largest = expected.grad.abs().max()
            assert_close(found.grad / largest, expected.grad / largest, parameter)


def dense_parts(calls):
    assert calls
    return {name for options in calls for name in ("mask", "bias") if name in options}
