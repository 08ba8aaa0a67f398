# shellcheck shell=bash
# What stages share. Several run at once, so whatever installs takes a lock.

skip() {
    echo "Skipped: $1"
    exit 77
}

install_packages() {
    flock build/ci/packages.lock scripts/install-packages "$@"
}

# Outside the repository, so that it outlasts a checkout.
tools=${CLATTN_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/clattn-tools}

# Installs a conda-forge package into $tools, unless the given file of it is there.
install_from_conda() {
    local package=$1 file=$2 verb=create
    mkdir -p "$(dirname "$tools")"
    (
        flock 9
        [[ -e $tools/$file ]] && exit
        [[ $(uname -m) == x86_64 ]] || skip "$package is installed on x86-64 only."
        command -v micromamba >/dev/null || skip "$package is not in $tools, and there is no micromamba to install it."
        [[ -d $tools/conda-meta ]] && verb=install
        micromamba "$verb" --yes --quiet --prefix "$tools" --override-channels --channel conda-forge "$package"
    ) 9>"$tools.lock"
}

# Puts python, ruff, mypy and uv on the path, from a virtual environment of their own.
use_python_tools() {
    local venv=$PWD/build/ci/venv
    install_packages python3-venv
    (
        flock 9
        cmp -s .ci/requirements.txt "$venv/requirements.txt" && exit
        /usr/bin/python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --requirement .ci/requirements.txt
        cp .ci/requirements.txt "$venv"
    ) 9>build/ci/venv.lock
    PATH=$venv/bin:$PATH
}

# Takes compiled kernels from where the tests keep theirs, and leaves the user's caches alone.
use_test_caches() {
    export XDG_CACHE_HOME=$PWD/build/tests/cache
    export POCL_CACHE_DIR=$XDG_CACHE_HOME/pocl
}

# The repository's files that match the patterns, committed or not, each followed by a zero byte.
project_files() {
    git ls-files -z --cached --others --exclude-standard -- "$@"
}

is_full_run() {
    [[ ${CLATTN_CI_FULL:-0} == 1 ]]
}

# Prints its first argument, or in a full run its second.
sample_or_full() {
    if is_full_run; then echo "$2"; else echo "$1"; fi
}

# tidy BUILD_FOLDER PATTERN...
tidy() {
    # The analyser's steps in one function. A few functions use all of them, and that takes most of the time.
    local steps
    steps=$(sample_or_full 40000 225000)
    # One file for each process: given several, the analyser forgets what va_start does.
    project_files "${@:2}" |
        xargs -0 -n 1 -P 2 clang-tidy -p "$1" --quiet --extra-arg={-Xclang,-analyzer-config,-Xclang,"max-nodes=$steps"} \
            2> >(grep -v ' generated\.$' >&2)
}
