"""NVIDIA's own optimiser, from LLVM's IR to PTX. It reads the IR of clang 19 only for sm_100 and later."""

import ctypes

from script import ToolError

IR_VERSION = "!nvvmir.version = !{!999999}\n!999999 = !{i32 2, i32 0}\n"


def read_text(nvvm: ctypes.CDLL, program: ctypes.c_void_p, what: str) -> str:
    size = ctypes.c_size_t()
    nvvm[f"nvvmGet{what}Size"](program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value + 1)
    nvvm[f"nvvmGet{what}"](program, text)
    return text.value.decode()


def make_ptx(library: str, target: str, ir: str) -> str:
    try:
        nvvm = ctypes.CDLL(library)
    except OSError as error:
        raise ToolError(f"CLATTN_NVVM must name libnvvm: {error}") from error
    # It knows neither OpenCL's triple nor its calling conventions. Metadata marks the kernels too.
    ir = ir.replace("nvidia-nvcl", "nvidia-cuda").replace("spir_kernel ", "").replace("spir_func ", "")
    module = (ir + IR_VERSION).encode()
    options = (ctypes.c_char_p * 1)(target.replace("sm_", "-arch=compute_").encode())
    program = ctypes.c_void_p()
    nvvm.nvvmCreateProgram(ctypes.byref(program))
    try:
        nvvm.nvvmAddModuleToProgram(program, module, ctypes.c_size_t(len(module)), b"kernel")
        if nvvm.nvvmCompileProgram(program, len(options), options):
            raise ToolError(f"NVVM failed:\n{read_text(nvvm, program, 'ProgramLog')[-2000:]}")
        return read_text(nvvm, program, "CompiledResult")
    finally:
        nvvm.nvvmDestroyProgram(ctypes.byref(program))
