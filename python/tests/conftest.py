"""Every distinct set of types, head sizes and features is another compile, so the tests share a few."""

import os

import pytest
import torch

os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")  # or PoCL compiles each kernel twice
pytest.register_assert_rewrite("reference", "models")


@pytest.fixture(autouse=True)
def _same_random_numbers():
    torch.manual_seed(0)


@pytest.fixture
def one_thread():
    """For small models, where PyTorch's threads would only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def calls(monkeypatch):
    """The options of each call that reached clattn from a model."""
    import clattn.transformers

    seen, attention = [], clattn.transformers.attention

    def record(*tensors, **options):
        seen.append(options)
        return attention(*tensors, **options)

    monkeypatch.setattr(clattn.transformers, "attention", record)
    return seen
