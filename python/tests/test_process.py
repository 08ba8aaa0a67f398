"""The package as part of a process: imports, plans, threads and forks."""

import importlib.metadata
import logging
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
import torch

import clattn
from clattn import _devices, _library, _threads
from reference import arrays, assert_near, expected, inputs

SMALL_CALL = "import numpy, clattn; x = numpy.ones((26, 64)); call = lambda: clattn.attention(x, x, x)\n"


def run_python(source):
    """Returns what a new interpreter prints."""
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_pytorch_is_not_imported():
    assert run_python(SMALL_CALL + "call(); import sys; print('torch' in sys.modules)") == "False"


def test_the_version_is_the_distributions():
    try:
        assert clattn.__version__ == importlib.metadata.version("clattn")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("the package is used from the checkout, and is not installed")


def test_a_device_is_selected_by_its_index(caplog):
    caplog.set_level(logging.INFO, "clattn")
    device = next(device for device in clattn.devices() if device.kind == "cpu")
    assert device.compute_units > 0 and device.shares_host_memory
    q, k, v = arrays()
    assert_near(clattn.attention(q, k, v, device=device.index), expected(q, k, v)[0])
    assert f"device: {device.name}" in caplog.text


def test_devices_are_described_by_keyword():
    with pytest.raises(TypeError, match="positional"):
        clattn.DeviceInfo(*vars(clattn.devices()[0]).values())


def test_no_driver_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    assert "pocl-opencl-icd" in run_python(SMALL_CALL + "try: call()\nexcept RuntimeError as e: print(e)")


def test_the_tests_usual_queries_are_too_many_to_decode():
    """Or they would miss the main kernel, and compile a second one for each plan."""
    assert arrays()[0].shape[2] > _library.library.clattn_max_decode_queries()


def test_lengths_and_rules_share_a_plan():
    clattn.attention(*arrays())
    before = _devices._create_plan.cache_info().misses
    clattn.attention(*inputs(50, 70, batch=3), window=9, left_pad=2, sinks=[1, 2, 3, 4], softcap=0, dropout=0)
    assert _devices._create_plan.cache_info().misses == before


def test_a_cache_outlives_the_table_of_plans():
    cache, (q, k, v) = clattn.Cache(batch=2, heads=4, kv_heads=2, head_dim=64, capacity=26), arrays(26, 26)
    _devices._create_plan.cache_clear()
    assert_near(cache.attend(q, k, v), expected(q, k, v, causal=True)[0])


def test_threads_get_their_own_results():
    problems = [inputs(100 + n, 200) for n in range(4)]
    alone = [clattn.attention(*problem) for problem in problems]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda problem: clattn.attention(*problem), 5 * problems))
    assert all(map(torch.equal, together, 5 * alone))


FORK = """
import os
def in_child():
    if os.fork():
        return os.wait()
    try: print(call().sum(), flush=True)
    except RuntimeError as error: print(error, flush=True)
    os._exit(0)
in_child(); call(); in_child(); print(call().sum())
"""


def test_a_fork_works_before_the_first_call_and_is_refused_after_it():
    before, after, parent = run_python(SMALL_CALL + FORK).splitlines()
    assert float(before) == float(parent) == pytest.approx(26 * 64)
    assert "spawn" in after


def running_threads():
    states = {
        path.parent.name: path.read_text().rpartition(") ")[2][0]
        for path in Path("/proc/self/task").glob("*/stat")
    }
    return {name for name, state in states.items() if state == "R"} - {str(threading.get_native_id())}


SPINNERS = """
import time, torch
from clattn import _threads
from test_process import running_threads
def settles():
    for _ in range(200):
        if not running_threads():
            return True
        time.sleep(0.005)
    return False
torch.set_num_threads(2)
torch.ones(1 << 20).exp()
print(settles())
_threads.compute(torch.ones(1), 1 << 40, lambda error: print(settles()))
"""


@pytest.mark.skipif(torch.get_num_threads() < 2, reason="workers do not spin on one core")
def test_pytorchs_workers_sleep_through_a_long_call(monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "ACTIVE")  # they spin for ever, so no clock decides this test
    monkeypatch.setenv("PYTHONPATH", f"{Path(__file__).parent}:{Path(clattn.__file__).parents[1]}")
    assert run_python(SPINNERS).split() == ["False", "True"]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_pytorchs_workers_come_back_after_an_error(error, monkeypatch):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(_threads, "invoke", fail)
    with pytest.raises(error):
        _threads.compute(torch.ones(1), 1 << 40, _library.library.clattn_forward_host)
    assert _threads._openmp().omp_get_level() == 0


@pytest.mark.parametrize("symbol", ["pthread_rwlock_rdlock", "pthread_rwlock_unlock"])
def test_ctrl_c_in_a_symbols_lookup_leaves_openmp_alone(symbol, monkeypatch):
    libc, openmp = mock.Mock(), mock.Mock()
    setattr(type(libc), symbol, mock.PropertyMock(side_effect=KeyboardInterrupt))
    monkeypatch.setattr(_threads, "_libc", lambda: libc)
    monkeypatch.setattr(_threads, "_openmp", lambda: openmp)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    with pytest.raises(KeyboardInterrupt):
        _threads.compute(torch.ones(1), 1 << 40, lambda error: 0)
    assert not openmp.mock_calls
