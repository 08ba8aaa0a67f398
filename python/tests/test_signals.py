"""A program's signal handlers, while the library loads a driver, compiles and computes."""

import logging
import signal
import threading
from unittest import mock

import numpy as np
import pytest

import clattn
from clattn import _devices, _library, _threads
from reference import arrays, assert_near, expected
from test_process import SMALL_CALL, run_python


class RaisedError(Exception):
    pass


@pytest.fixture(params=[signal.SIGINT, signal.SIGALRM, signal.SIGUSR1], ids=lambda number: number.name)
def number(request):
    """A signal whose handler raises."""

    def handle(*_):
        raise RaisedError

    earlier = signal.signal(request.param, handle)
    yield request.param
    signal.signal(request.param, earlier)


def test_a_handler_outlives_the_loading_of_the_driver():
    install = "import signal; signal.signal(signal.SIGUSR1, lambda *_: print('handled'))\n"
    assert run_python(install + SMALL_CALL + "call(); signal.raise_signal(signal.SIGUSR1)") == "handled"


def test_a_kernel_compiles_though_new_threads_get_small_stacks(tmp_path, monkeypatch):
    for variable in ("XDG_CACHE_HOME", "POCL_CACHE_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    shrink = "import threading; threading.stack_size(65536)\n"
    assert run_python(shrink + SMALL_CALL + "call(); print(threading.stack_size())") == "65536"


@pytest.mark.parametrize("made", ["device", "plan"])
def test_what_a_handler_raises_while_the_library_logs_is_not_lost(made, number, monkeypatch):
    layer = _devices.Layer(heads=4, kv_heads=2, head_dim=64, value_dim=64, type=1)
    _devices.open_device(None)
    monkeypatch.setattr(logging.getLogger("clattn"), "log", lambda *_: signal.raise_signal(number))
    with pytest.raises(RaisedError):
        if made == "device":
            _devices.open_device.__wrapped__(None)
        else:
            _devices._create_plan.__wrapped__(layer)


@pytest.fixture
def refusals(monkeypatch):
    """Sends SIGINT soon after a long call has begun, and collects what the library then says."""
    said = []

    def invoke(function, *arguments):
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        try:
            _library.invoke(function, *arguments)
        except RuntimeError as error:
            said.append(str(error))

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    monkeypatch.setattr(_threads, "invoke", invoke)
    yield said
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.parametrize("call", ["forward", "backward", "cache"])
def test_ctrl_c_ends_a_long_call(call, refusals, monkeypatch):
    """Left alone, each would take minutes."""
    x = np.zeros((1, 2, 1 << 18, 64), np.float32)
    cache = clattn.Cache(batch=1, heads=2, head_dim=64, capacity=x.shape[2])
    calls = {
        "forward": lambda: clattn.attention(x, x, x),
        "backward": lambda: clattn.attention_backward(x, x, x, x, x, x[..., 0].copy()),
        "cache": lambda: cache.attend(x, x, x),
    }
    with pytest.raises(KeyboardInterrupt):
        calls[call]()
    assert refusals == ["stop was set before the call ended"]
    assert cache.lengths == [0]
    monkeypatch.undo()
    q, k, v = arrays()
    assert_near(clattn.attention(q, k, v), expected(q, k, v)[0])


def take_every_call_for_long(monkeypatch):
    """Returns a mock that counts the calls which are handed to another thread."""
    handed_over = mock.Mock(wraps=_threads.interruptibly)
    monkeypatch.setattr(_threads, "interruptibly", handed_over)
    monkeypatch.setattr(_threads, "_LEAST_MULTIPLY_ADDS", 0)
    monkeypatch.setattr(_threads, "_INTERRUPTIBLE_MULTIPLY_ADDS", 0)
    return handed_over


def test_a_long_call_gives_what_a_short_one_would(monkeypatch):
    q, k, v = arrays()
    direct = clattn.attention(q, k, v, causal=True)
    handed_over = take_every_call_for_long(monkeypatch)
    assert np.array_equal(clattn.attention(q, k, v, causal=True), direct)
    handed_over.assert_called_once()
    with pytest.raises(ValueError, match="kv_lens"):
        clattn.attention(q, k, v, kv_lens=10**6)


def test_a_process_that_can_start_no_thread_still_computes(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    handed_over = take_every_call_for_long(monkeypatch)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    q, k, v = arrays()
    assert_near(clattn.attention(q, k, v), expected(q, k, v)[0])
    handed_over.assert_called_once()
