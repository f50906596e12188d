# shellcheck shell=bash
# The Debian packages that each job needs, how the missing ones are installed, and how other things
# are fetched.

declare -A packages=(
    [build]='g++ cmake ninja-build pkgconf libboost-dev libboost-program-options-dev libfmt-dev
             libisal-dev libssl-dev nlohmann-json3-dev'
    [demo]='dapl2-utils'
    [device]='libibverbs-dev librdmacm-dev ibverbs-providers'
    [test]='libibverbs-dev librdmacm-dev libgtest-dev libdapl-dev dapl2-utils python3 iproute2
            nftables doxygen xsltproc groff-base openssl'
    [lint]='git clang-format clang-tidy shellcheck pyflakes3'
    [clang]='clang libclang-rt-dev'
    [coverage]='gcovr'
    [install]='clang dpkg-dev file git'
    [lab]='qemu-system-x86 busybox-static cpio kmod xz-utils make gcc libelf1 ibverbs-providers'
    [portable]='binutils bubblewrap'
    [compilers]='g++-11 clang'
    [cross]='g++-powerpc64le-linux-gnu qemu-user'
    [mpi]='python3-pip util-linux'
    [previous]='git'
    [decode]='tshark'
    [bench]='ucx-utils libfabric-bin gnuplot-nox'
)

apt_get() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@"
}

# need JOB...
need() {
    local job package installed missing=()
    if ! command -v dpkg-query >/dev/null; then
        echo "dev: this is not Debian; test/support/packages.sh lists what '$*' needs" >&2
        return
    fi
    installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n')
    for job; do
        for package in ${packages[$job]}; do
            grep -qFx "installed $package" <<<"$installed" || missing+=("$package")
        done
    done
    ((${#missing[@]})) || return 0
    echo "dev: installing ${missing[*]}" >&2
    apt_get update || true # one stale source need not stop the rest
    apt_get install --yes --no-install-recommends "${missing[@]}" >/dev/null || {
        echo "dev: please have this run as root: apt-get install ${missing[*]}" >&2
        exit 1
    }
}

downloads=${XDG_CACHE_HOME:-$HOME/.cache}/dapple

# cached NAME KEY COMMAND...: prints a folder that `COMMAND... FOLDER` has filled, now or earlier.
# A new KEY gets a new folder.
cached() {
    local folder
    folder=$downloads/$1-$(cksum <<<"$2" | cut -d' ' -f1)
    mkdir -p "$downloads"
    (
        flock 9
        [[ ! -e $folder/.complete ]] || exit 0
        echo "dev: fetching $1 into $folder" >&2
        rm -rf "$folder"
        "${@:3}" "$folder" &>"$folder.log" 9>&- || { tail -n 30 "$folder.log" >&2 && exit 1; }
        touch "$folder/.complete"
    ) 9>"$folder.lock" && echo "$folder"
}

# from_conda NAME ARGUMENT...: prints a folder that holds those conda-forge packages. Needs no root.
from_conda() {
    if ! command -v micromamba >/dev/null; then
        echo "dev: please put micromamba on the PATH, to fetch from conda-forge: ${*:2}" >&2
        return 1
    fi
    cached "$1" "$*" micromamba create --yes --quiet --no-rc --channel conda-forge "${@:2}" --prefix
}
