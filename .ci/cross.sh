# shellcheck shell=bash
# What the stages for other systems share.
source .ci/debian-root.sh

# cross_build NAME OPTION...
# Builds into $built, with warnings as errors. A sample does without optimisation, which takes most of the time.
cross_build() {
    built=$PWD/build/ci/$1
    shift
    cmake -S . -B "$built" -G Ninja --log-level=WARNING -DCLATTN_WERROR=ON -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
        "-DCMAKE_BUILD_TYPE=$(sample_or_full None Release)" "$@"
    cmake --build "$built" -- --quiet
}

checks=$PWD/tests/systems

enter_scratch_folder() {
    rm -rf "$built/scratch"
    mkdir "$built/scratch"
    cd "$built/scratch" || exit
}

# check_passes COMMAND...
# The CPU's forward and backward kernels against float64, on PoCL. It leaves the command's log in log.txt.
check_passes() {
    python3 -B "$checks/check_passes.py" "$@" | tee log.txt
    grep -q 'device: .*, on Portable Computing Language' log.txt
    grep -q 'blocked' log.txt
    grep -q 'backward:cpu' log.txt
}

# The functions that every system's library must export, and no others.
native_exports() {
    nm --dynamic --defined-only --format=just-symbols build/libclattn.so | sort
}
