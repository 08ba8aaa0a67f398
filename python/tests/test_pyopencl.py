"""PyOpenCL's arrays, which stay on their device."""

import numpy as np
import pyopencl
import pyopencl.array
import pytest

import clattn
from reference import arrays, assert_near, expected


@pytest.fixture(scope="module")
def queue():
    name = next(device.name for device in clattn.devices() if device.kind == "cpu")
    found = (device for platform in pyopencl.get_platforms() for device in platform.get_devices())
    return pyopencl.CommandQueue(pyopencl.Context([next(d for d in found if d.name.strip() == name)]))


def on_device(queue, host):
    return [pyopencl.array.to_device(queue, array) for array in host]


@pytest.mark.parametrize("queries", [1, 26])
def test_views_are_read_in_place_and_the_results_stay_on_the_queue(queue, queries):
    q, k, v = host = arrays(queries)
    ours = on_device(queue, host)
    options = {"window": 9, "kv_lens": [30, 20], "sinks": np.float32([0, 1, 2, 3])}
    out, lse = clattn.attention(ours[0], ours[1][:, :, 5:], ours[2][:, :, 5:], return_lse=True, **options)
    assert out.queue == lse.queue == queue
    wanted = expected(q, k[:, :, 5:], v[:, :, 5:], **options)
    assert_near(out.get(), wanted[0])
    assert_near(lse.get(), wanted[1])


def test_the_call_waits_on_the_device_for_its_inputs(queue):
    host, mask = arrays(), np.random.default_rng(0).random((26, 37)) < 0.7
    q, k, v, visible = on_device(queue, [np.zeros_like(host[0]), *host[1:], mask])
    clattn.attention(q, k, v, mask=visible).get()  # the first call checks its kernel, and waits for that
    gate, other = pyopencl.UserEvent(queue.context), pyopencl.CommandQueue(queue.context)
    q.add_event(pyopencl.enqueue_copy(other, q.data, host[0], wait_for=[gate], is_blocking=False))
    other.flush()
    out = clattn.attention(q, k, v, mask=visible)
    gate.set_status(pyopencl.command_execution_status.COMPLETE)
    assert_near(out.get(), expected(*host, mask=mask)[0])


def test_host_and_device_arrays_do_not_mix(queue):
    q, k, v = arrays()
    with pytest.raises((TypeError, ValueError), match="PyOpenCL"):
        clattn.attention(*on_device(queue, [q, k]), v)
