"""Small random models against their eager attention."""

import copy
import pickle

import pytest
import torch
import transformers

import clattn.transformers
from models import (
    DECODERS,
    PROMPT,
    SIZES,
    WINDOW,
    assert_close,
    assert_same_generation,
    assert_same_logits,
    assert_same_training,
    batch,
    dense_parts,
    models,
)

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.mark.parametrize("name", [*DECODERS, "bert", "modernbert"])
@pytest.mark.parametrize(
    "left, right", [((0,) * 3, (0,) * 3), ((0, 3, 12), (0,) * 3), ((0,) * 3, (5, 0, 12))]
)
def test_logits_match_and_no_mask_is_built(name, left, right, calls):
    inputs = batch(left, right)
    assert_same_logits(name, inputs["attention_mask"].bool(), **inputs)
    assert dense_parts(calls) == set()


@pytest.mark.parametrize("name", DECODERS)
def test_the_window_reaches_the_kernel_as_a_rule(name, calls):
    assert_same_logits(name, input_ids=batch((0, 0, 0))["input_ids"])
    assert [options.get("window_left") for options in calls] == [
        WINDOW - 1,
        WINDOW - 1 if name == "mistral" else None,
    ]


@pytest.mark.parametrize("name", DECODERS)
@pytest.mark.parametrize("cache", ["dynamic", "static"])
@pytest.mark.parametrize("left", [(0, 0, 0), (0, 3, 24)])
def test_generation_matches_well_past_the_window(name, cache, left, calls):
    assert_same_generation(name, batch(left), cache_implementation=cache)
    assert dense_parts(calls) == set()


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_a_prompt_shorter_than_the_window(cache):
    inputs = {name: tensor[:, :5] for name, tensor in batch((0, 1, 3)).items()}
    assert_same_generation("cohere2", inputs, cache_implementation=cache)


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_a_prompt_in_pieces_some_of_which_are_all_padding(cache):
    assert_same_generation("cohere2", batch(), cache_implementation=cache, prefill_chunk_size=5)


@pytest.mark.parametrize("name", [*DECODERS, "bert"])
def test_a_training_step_has_the_same_gradients(name):
    inputs = batch()
    # A decoder predicts a text's first token from the padding before it, whose output is arbitrary.
    labels = inputs["input_ids"].masked_fill(inputs["attention_mask"].cumsum(1) < 2, -100)
    assert_same_training(name, **inputs, labels=labels)


@pytest.mark.parametrize("name", ["cohere2", "bert"])
def test_padding_with_holes_builds_no_mask(name, calls):
    inputs = batch((0, 3, 12), (4, 0, 2))
    inputs["attention_mask"][1, 9] = 0
    assert_same_logits(name, inputs["attention_mask"].bool(), **inputs)
    assert dense_parts(calls) == set()


@pytest.mark.parametrize(
    "left, right", [((0, 3, 12), (4, 0, 2)), ((2, 2, 2), (4, 0, 2)), ((0, 3, PROMPT), (1, 1, 0))]
)
def test_padding_on_both_sides(left, right):
    inputs = batch(left, right)
    assert_same_logits("cohere2", inputs["attention_mask"].bool(), **inputs)


def test_a_users_own_mask_reaches_the_kernel_whole():
    tokens = batch((0, 0, 0))["input_ids"]
    noise = torch.rand(3, 1, PROMPT, PROMPT, generator=torch.Generator().manual_seed(2))
    visible = (noise < 0.5) | torch.eye(PROMPT, dtype=torch.bool)
    additive = torch.where(visible, 0.0, torch.finfo(torch.float32).min)
    assert_same_logits("mistral", input_ids=tokens, attention_mask=additive + noise)
    eager, ours = models("mistral")
    with torch.no_grad():
        assert_close(
            ours(tokens, attention_mask=visible).logits, eager(tokens, attention_mask=additive).logits
        )


class OwnMask(torch.nn.Module):
    """Makes the mask outside the model, as its user may."""

    def __init__(self, model, use):
        super().__init__()
        self.model, self.use = model, use

    def forward(self, tokens):
        overlay = (lambda b, h, i, j: j >= i / 2) if self.use == "untranslatable" else None
        mask = transformers.masking_utils.create_causal_mask(
            self.model.config, torch.zeros(*tokens.shape, 1), None, None, and_mask_function=overlay
        )
        if self.use == "changed between graphs":
            torch._dynamo.graph_break()
        if self.use.startswith("changed"):
            mask[..., :5] = 0
        return self.model(tokens, attention_mask=mask, use_cache=False).logits


@pytest.mark.parametrize(
    "use, mode",
    [
        *(("changed", mode) for mode in ("plain", "compile", "export")),
        ("changed between graphs", "compile"),
        ("untranslatable", "compile"),
    ],
)
def test_a_mask_whose_elements_matter(use, mode):
    tokens = batch((0, 0, 0))["input_ids"]
    eager, ours = (OwnMask(model, use) for model in models("llama", num_hidden_layers=1))
    with torch.no_grad():
        if mode == "compile":
            ours = torch.compile(ours, backend="eager", fullgraph="graphs" not in use)
        elif mode == "export":
            ours = torch.export.export(ours, (tokens,)).module()
        assert_close(ours(tokens), eager(tokens))


def test_a_mask_keeps_the_padding_that_it_was_made_from():
    masks, real = [], batch()["attention_mask"].bool()
    for model in models("llama"):
        masks.append(
            transformers.masking_utils.create_causal_mask(model.config, real[..., None].float(), real, None)
        )
    real.fill_(True)
    assert masks[1].tolist() == masks[0].tolist()


def test_a_models_gradients_for_each_sample():
    def of_samples(model):
        def loss(parameters, tokens, real):
            logits = torch.func.functional_call(model, parameters, (tokens[None], real[None])).logits
            return (logits[0] * real[:, None]).square().mean()

        each = torch.func.vmap(torch.func.grad(loss), (None, 0, 0))
        return each(dict(model.named_parameters()), *batch().values())

    expected, found = map(of_samples, models("mistral"))
    for name in expected:
        assert_close(found[name], expected[name], name)


def test_a_model_with_attention_of_its_own_gets_the_mask_that_it_expects(calls):
    assert_same_logits("bloom", **batch())
    assert not calls


def test_cross_attention_and_a_position_bias(calls):
    assert_same_logits("t5", **batch((0, 0, 0), (5, 0, 12)), decoder_input_ids=batch()["input_ids"][:, :25])
    assert dense_parts(calls) == {"bias"}


def test_t5_learns_its_position_bias():
    assert_same_training("t5", **batch((0, 0, 0), (5, 0, 12)), labels=batch()["input_ids"][:, :25].clone())


def test_a_decoder_made_bidirectional():
    assert_same_logits("cohere2", input_ids=batch((0, 0, 0))["input_ids"], is_causal=False)


def test_attention_weights_on_request():
    inputs = batch((0, 0, 0), (5, 0, 2))
    with torch.no_grad():
        expected, found = (model(**inputs, output_attentions=True).attentions for model in models("gpt_oss"))
    assert_close(torch.stack(found), torch.stack(expected))


def test_dropout_follows_the_seed_and_only_in_training():
    ours, tokens = copy.deepcopy(models("mistral", attention_dropout=0.5)[1]), batch((0, 0, 0))["input_ids"]

    def logits(seed):
        torch.manual_seed(seed)
        with torch.no_grad():
            return ours(tokens).logits

    assert torch.equal(logits(1), logits(2))
    ours.train()
    assert torch.equal(logits(1), logits(1))
    assert not torch.allclose(logits(1), logits(2))


@pytest.mark.parametrize("keyword", ["sinks", "block_indices"])
def test_what_would_change_the_result_is_refused(keyword):
    with pytest.raises(NotImplementedError, match=f"MistralAttention passes {keyword}"):
        models("mistral")[1](**batch(), **{keyword: torch.zeros(1)})


def test_autocast_gives_the_kernel_one_type(monkeypatch):
    """Rotary embeddings leave Q and K in float32, beside a V in bfloat16."""
    types = set()

    def record(*tensors, **options):
        types.update(tensor.dtype for tensor in tensors)
        return attention(*tensors, **options)

    attention = clattn.transformers.attention
    monkeypatch.setattr(clattn.transformers, "attention", record)
    tokens = batch((0, 0, 0))["input_ids"]
    with torch.no_grad():
        exact = models("mistral")[0](tokens).logits
        with torch.autocast("cpu", torch.bfloat16):
            eager, ours = ((model(tokens).logits - exact).norm() for model in models("mistral"))
    assert types == {torch.bfloat16}
    assert ours < 1.5 * eager


def test_a_mask_can_be_read_and_copied():
    expected, found = (
        transformers.masking_utils.create_causal_mask(model.config, torch.zeros(1, 3, 4), None, None)
        for model in models("mistral")
    )
    assert found.tolist() == found.numpy().tolist() == expected.tolist()
    assert torch.equal(copy.deepcopy(found), expected)
    assert torch.equal(pickle.loads(pickle.dumps(found)), expected)


def is_dense(node):
    value = node.meta.get("val", node.meta.get("example_value"))
    return isinstance(value, torch.Tensor) and value.shape[-2:] == (PROMPT, PROMPT)


def test_compiling_puts_all_layers_in_one_graph():
    attentions = []

    def count_attentions(graph, _):
        nodes = [node for node in graph.graph.nodes if "clattn" in str(node.target)]
        assert not any(is_dense(argument) for node in nodes for argument in node.all_input_nodes)
        attentions.append(len(nodes))
        return graph

    inputs = batch()
    real = inputs["attention_mask"].bool()
    eager, ours = models("mistral")
    with torch.no_grad():
        found = torch.compile(ours, backend=count_attentions, fullgraph=True)(**inputs).logits
        assert_close(found[real], eager(**inputs).logits[real])
    assert attentions == [SIZES["num_hidden_layers"]]


def test_an_exported_model_follows_the_padding_that_it_is_later_given():
    eager, ours = models("mistral")
    inputs = batch((5, 0, 1), (0, 4, 0))
    real = inputs["attention_mask"].bool()
    with torch.no_grad():
        exported = torch.export.export(ours, (), batch() | {"use_cache": False}).module()
        assert_close(exported(**inputs, use_cache=False).logits[real], eager(**inputs).logits[real])
    assert not any(map(is_dense, exported.graph.nodes))


def test_after_warming_up_nothing_is_compiled_and_the_model_is_as_it_was():
    model, state = copy.deepcopy(models("mistral", head_dim=16)[1]), torch.get_rng_state()
    clattn.transformers.warm_up(model, training=True)
    assert torch.equal(torch.get_rng_state(), state)
    assert not model.training and all(parameter.grad is None for parameter in model.parameters())
    before, inputs = clattn._devices._create_plan.cache_info().misses, batch()
    model.generate(**inputs, max_new_tokens=3)
    model.train()(**inputs).logits.sum().backward()
    assert clattn._devices._create_plan.cache_info().misses == before


def test_warming_up_leaves_running_statistics_alone():
    model = copy.deepcopy(models("mistral")[1])
    model.model.norm = torch.nn.BatchNorm1d(PROMPT)
    clattn.transformers.warm_up(model, training=True, **batch())
    assert not model.model.norm.running_mean.any()
