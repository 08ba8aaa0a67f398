# shellcheck shell=bash
# Debian's packages of any release and architecture, unpacked where the system does not see them.
source .ci/gpu-tools.sh

# unpack_debian NAME RELEASE ARCHITECTURE PACKAGE...
# Sets $root to a folder beside $tools that holds the packages and all that they depend on. A word such as '-gcc*'
# leaves out the packages that match. No package's scripts run, and it takes no root rights.
unpack_debian() {
    root=$tools-debian/$1
    shift
    [[ -f /usr/share/keyrings/debian-archive-keyring.gpg ]] || skip "unpacking Debian's packages needs a Debian system."
    mkdir -p "$(dirname "$root")"
    (
        flock 9
        [[ -f $root/.unpacked && $(<"$root/.unpacked") == "$*" ]] && exit
        rm -rf "$root"
        fetch_debian "$root/.apt" "$@"
        # Each release is taken to have its /usr merged, as the later ones insist.
        mkdir -p "$root"/usr/{bin,lib,lib64,sbin}
        ln -s usr/{bin,lib,lib64,sbin} "$root"
        for file in "$root"/.apt/*.deb; do
            dpkg-deb --fsys-tarfile "$file" |
                tar -x -C "$root" --keep-directory-symlink --exclude='./usr/share/'{doc,info,locale,man}
        done
        rm -rf "$root/.apt"
        make_links_relative "$root"
        echo "$*" >"$root/.unpacked"
    ) 9>"$root.lock"
}

# fetch_debian FOLDER RELEASE ARCHITECTURE PACKAGE...
fetch_debian() (
    local state=$1 release=$2 architecture=$3 mirror word packages=() unwanted=
    shift 3
    for word in "$@"; do
        if [[ $word == -* ]]; then unwanted+="|${word#-}"; else packages+=("$word"); fi
    done
    # shellcheck disable=SC2016 # apt's own variable
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$')
    mkdir -p "$state"/{lists,archives}/partial
    cd "$state" || exit
    touch status
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" >sources.list
    local apt=(apt-get -qq -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
        -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=- -o Dir::Cache::pkgcache=pkgcache.bin
        -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture" -o "APT::Sandbox::User=$(id -un)")
    echo "Fetching ${packages[*]} of Debian $release for $architecture"
    "${apt[@]}" update --error-on=any
    "${apt[@]}" install --simulate --no-install-recommends "${packages[@]}" | awk '$1 == "Inst" { print $2 }' |
        grep -Evx "(${unwanted//\*/.*})" | xargs "${apt[@]}" download
)

# An absolute link would lead out of the folder.
make_links_relative() {
    local link
    while IFS= read -rd '' link; do
        ln -snfr "$1$(readlink "$link")" "$link"
    done < <(find "$1" -type l -lname '/*' -print0)
}
