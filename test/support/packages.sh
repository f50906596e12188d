# shellcheck shell=bash
# The Debian packages that each job needs, and how the missing ones are installed.

declare -A packages=(
    [build]='g++ cmake ninja-build pkgconf libboost-dev libboost-program-options-dev libfmt-dev
             libisal-dev nlohmann-json3-dev'
    [demo]='dapl2-utils'
    [test]='libibverbs-dev librdmacm-dev libgtest-dev libdapl-dev dapl2-utils python3 iproute2
            nftables'
    [lint]='git clang-format clang-tidy shellcheck pyflakes3'
    [clang]='clang libclang-rt-dev'
    [coverage]='gcovr'
    [install]='clang dpkg-dev file git'
    [lab]='qemu-system-x86 busybox-static cpio kmod xz-utils make gcc libelf1 ibverbs-providers'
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
