# shellcheck shell=bash disable=SC2034 # the stages use the variables
# What the stages that run tests/conformance share.
source .ci/gpu-tools.sh
use_python_tools
use_test_caches
export POCL_WORK_GROUP_SPECIALIZATION=0 # or it compiles each kernel twice

# conformance KERNEL PATTERN ARGUMENT...
# Runs the cases that match on a kernel, or with `auto` on those that a plan picks.
conformance() {
    local flags=--kernel=$1
    [[ $1 != auto ]] || flags=
    echo "$1: ${*:3} $2"
    python -B tests/conformance/check.py build/clattn "${@:3}" --flags="$flags" --only="$2"
}

# The same, but a full run has every case. Compiling takes most of the time, so a sample's cases share a few layers.
sample() {
    conformance "$1" "$(sample_or_full "$2" '')" "${@:3}"
}

# The named cases of the group `forward` that are all in f32 at head size 64, with no feature to compile.
structured_masks='/(full|causal|window|prefix|chunk|lengths|one_query|no_keys|heads|scale|sinks)'
