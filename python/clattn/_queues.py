"""The forward pass on PyOpenCL's arrays: in place, on their queue, and without waiting."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from ctypes import byref, c_uint64, c_void_p, pointer
from typing import Any

from . import _abi
from ._arrays import Array
from ._library import Handle, invoke, library
from ._problem import Problem


def _scratch(context: Any, measure: Any, plan: Handle, args: _abi.Args) -> Any:
    size = c_uint64()
    invoke(measure, plan, byref(args), byref(size))
    opencl = sys.modules["pyopencl"]
    return opencl.Buffer(context, opencl.mem_flags.READ_WRITE, size.value) if size.value else None


def enqueue_forward(problem: Problem, plan: Handle, results: Sequence[Array]) -> None:
    """OpenCL keeps the buffers that are made here until the call has ended."""
    opencl, args, queue = sys.modules["pyopencl"], problem.args, problem.q.array.queue
    # Asking for a size also checks the lengths, which are still on the host.
    workspace = _scratch(queue.context, library.clattn_workspace_size, plan, args)
    summary = _scratch(queue.context, library.clattn_summary_size, plan, args)
    flags = opencl.mem_flags.READ_ONLY | opencl.mem_flags.COPY_HOST_PTR
    tables = {
        name: opencl.Buffer(queue.context, flags, hostbuf=t) for name, t in problem.tables.items() if t.size
    }
    for name in problem.tables:
        setattr(args, name, _abi.Array(tables[name].int_ptr if name in tables else None))

    def enqueue(function: Any, earlier: Sequence[Any]) -> Any:
        done, waits = c_void_p(), (c_void_p * len(earlier))(*(event.int_ptr for event in earlier))
        launch = _abi.Launch(
            queue=queue.int_ptr, wait_list=waits, wait_count=len(earlier), done=pointer(done)
        )
        launch.workspace = workspace and workspace.int_ptr
        invoke(function, plan, byref(args), byref(launch))
        return opencl.Event.from_int_ptr(done.value, retain=False)

    inputs = [operand.array for operand in (problem.q, problem.k, problem.v, *problem.dense.values())]
    events = [event for array in (*inputs, *results) for event in array.events]
    if summary is not None:
        args.summary = summary.int_ptr
        events = [enqueue(library.clattn_summarise, events)]
    done = enqueue(library.clattn_forward, events)
    for array in results:
        array.add_event(done)
