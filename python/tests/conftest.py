"""Every distinct set of types, head sizes and features is another compile, so the tests share a few."""

import os

import pytest
import torch

os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")  # or PoCL compiles each kernel twice
pytest.register_assert_rewrite("reference")


@pytest.fixture(autouse=True)
def _same_random_numbers():
    torch.manual_seed(0)
