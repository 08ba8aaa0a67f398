"""These tests need llama.cpp's programs on the PATH, and the backend in GGML_BACKEND_PATH.

Their model is a small random one, unless CLATTN_TEST_GGUF names another.
"""

import os

import pytest
import random_model


@pytest.fixture(scope="session")
def model(gemma):
    return os.environ.get("CLATTN_TEST_GGUF") or gemma


@pytest.fixture(scope="session")
def gemma(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "random.gguf"
    random_model.write_gemma3(path)
    return path


@pytest.fixture(scope="session")
def model_with_sinks(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "sinks.gguf"
    random_model.write_gpt_oss(path)
    return path
