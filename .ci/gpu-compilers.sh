# shellcheck shell=bash
# Installs the compilers of tools/offline, and puts them on the path.
source .ci/debian-root.sh

# Debian 12's ocloc knows no GPU from after 2022. A later one needs its own release's C library.
install_newer_ocloc() {
    unpack_debian ocloc forky amd64 intel-ocloc libigc2 libigdfcl2 libigc2-tools
    local libraries=$root/usr/lib/x86_64-linux-gnu launcher
    launcher=$(mktemp -p "$tools/bin") # another stage may be running the old one
    printf '#!/bin/sh\nexec "%s" --library-path "%s" "%s" "$@"\n' \
        "$libraries/ld-linux-x86-64.so.2" "$libraries" "$root"/usr/bin/ocloc-* >"$launcher"
    chmod a+rx "$launcher"
    mv "$launcher" "$tools/bin/ocloc-newer"
}

use_gpu_compilers() {
    command -v ptxas >/dev/null || install_from_conda 'cuda-nvcc-tools=13' bin/ptxas
    command -v nvdisasm >/dev/null || install_from_conda 'cuda-nvdisasm=13' bin/nvdisasm
    install_from_conda 'rocm-device-libs=6.4' lib/amdgcn/bitcode/ocml.bc # later ones need a later clang
    install_packages clang-19 libclc-19 intel-opencl-icd libigc-tools libigc-dev
    mkdir -p "$tools/bin"
    install_newer_ocloc
    export PATH=$PATH:$tools/bin ROCM_DEVICE_LIB_PATH=$tools/lib/amdgcn/bitcode
}
