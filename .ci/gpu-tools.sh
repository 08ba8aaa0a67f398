# shellcheck shell=bash
# What the stages that check GPU kernels share. docs/gpu-checks.md describes them.
source .ci/common.sh

# Leaves the loader one driver, and fails unless that is of the named platform.
use_only_driver() {
    local platform=$2
    export OCL_ICD_VENDORS=$1 CLATTN_DEVICE=$platform
    if ! build/clattn devices --json | grep -F "\"platform\": \"$platform\""; then
        echo "$OCL_ICD_VENDORS has no device of the platform $platform." >&2
        exit 1
    fi
}

use_pocl() {
    use_only_driver /etc/OpenCL/vendors/pocl.icd 'Portable Computing Language'
}

use_intel_runtime() {
    local driver=etc/OpenCL/vendors/intel-ocl-cpu.icd
    install_from_conda intel-opencl-rt $driver
    use_only_driver "$tools/$driver" 'Intel(R) OpenCL'
}

# team_tiles TWIN
# Small tiles in which pairs of the twin's subgroups split the keys.
team_tiles() {
    local -A items=([nvidia]=64 [cdna]=128 [rdna3]=64 [rdna4]=64 [dpas8]=32 [dpas16]=32)
    echo "rows=32 keys=32 items=${items[${1#mma:}]} team=2"
}

list_twins() {
    build/tests/test_kernel --list | grep '^mma:'
}
