"""The Python programs under examples/."""

import importlib.util
import sys

import pytest
import torch
import transformers

from manual import EXAMPLES, samples

pytestmark = pytest.mark.usefixtures("one_thread")


def load(name):
    spec = importlib.util.spec_from_file_location(name, EXAMPLES / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def smollm2():
    example = load("smollm2")
    try:
        transformers.utils.cached_file(example.MODEL, "model.safetensors")
    except OSError as error:
        pytest.skip(f"{example.MODEL} cannot be downloaded: {error}")
    return example


def test_smollm2_generates_the_tokens_of_eager_attention(smollm2, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["smollm2.py", "--tokens", "24"])
    assert smollm2.main() == 0
    printed = capsys.readouterr().out
    assert "The tokens are the same." in printed
    assert printed.count("tokens/s") == 2


def test_smollm2_times_a_prefill(smollm2, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["smollm2.py", "--prefill", "20"])
    assert smollm2.main() == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["sdpa", "clattn"]


@pytest.mark.usefixtures("smollm2")
def test_a_packed_prefix_model_learns_as_with_eager_attention(monkeypatch, capsys, calls):
    monkeypatch.setattr(sys, "argv", ["prefix_lm.py", "--steps", "2"])
    assert load("prefix_lm").main() == 0
    _, before, after = capsys.readouterr().out.splitlines()[1].split()
    assert float(after) < float(before)
    assert calls and all({"prefix", "cu_q"} <= set(options) and "mask_fn" not in options for options in calls)


@pytest.mark.usefixtures("smollm2")
def test_the_manual_loads_smollm2_with_clattn():
    (sample,), names = samples("docs/transformers.md", "py"), {}
    exec(sample, names)
    assert names["model"].config._attn_implementation == "clattn"


def attend_through_a_dense_mask(q, keys, values):
    own = torch.eye(q.shape[1], dtype=torch.bool)
    mask = torch.cat([torch.ones_like(own).tril()] + [own] * (len(keys) - 1), dim=1)
    q, k, v = (t.transpose(1, 2) for t in (q, torch.cat(keys, dim=1), torch.cat(values, dim=1)))
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2)


def test_draft_steps_have_the_losses_and_gradients_of_a_dense_mask():
    example = load("draft_steps")
    torch.manual_seed(0)
    draft, text = example.Draft(), example.random_texts(3)
    trained = [parameter for parameter in draft.parameters() if parameter.requires_grad]
    results = []
    for attend in (example.attend, attend_through_a_dense_mask):
        example.attend = attend
        losses = draft(text)
        results.append((losses, torch.autograd.grad(losses.sum(), trained)))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-6)


def test_the_draft_model_learns_at_every_step(capsys):
    load("draft_steps").main()
    first, *_, last = (
        [float(x) for x in line.split(":")[1].split()] for line in capsys.readouterr().out.splitlines()
    )
    assert min(first) > 2.5  # chance is ln 16
    assert max(last) < 0.3
