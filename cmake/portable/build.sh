# shellcheck shell=bash
# The portable build, as ./dev and the checks of it use it. Source test/support/packages.sh first.

# Puts the programs that make packages on the PATH.
use_package_tools() {
    local tools
    tools=$(from_conda package-tools cmake=3.31 ninja make pkgconf nasm rpm-tools=4.17 file \
        doxygen=1.18 libxslt) && PATH=$tools/bin:$PATH
}

# kit_for ARCH: prints the folder of its kit.
kit_for() {
    local script=${BASH_SOURCE[0]%/*}/kit
    cached "kit-$1" "$(<"$script")" "$script" "$1"
}

# build_portable ARCH [CMAKE OPTION...]: builds what is shipped, in build/portable-ARCH.
build_portable() {
    local kit tree=portable-$1
    use_package_tools && kit=$(kit_for "$1") || return
    grep -qs "^DAPPLE_KIT:.*=$kit$" "build/$tree/CMakeCache.txt" || rm -rf "build/$tree"
    cmake -S . -B "build/$tree" -G Ninja --log-level=WARNING \
        --toolchain "$PWD/cmake/portable/Toolchain.cmake" -DDAPPLE_KIT="$kit" \
        -DCMAKE_INSTALL_LIBDIR=lib -DDAPPLE_WERROR="${DAPPLE_WERROR:-OFF}" "${@:2}" &&
        ninja -C "build/$tree" -j "$(nproc)"
}

version_of() { sed -n 's/^CMAKE_PROJECT_VERSION:.*=//p' "$1/CMakeCache.txt"; }

# pack TREE ARCH: leaves the tarball, the RPM and the .deb of a portable build in dist/.
pack() {
    local name staging=$1/staging
    name=dapple-$(version_of "$1")-$2
    umask 022
    rm -rf "$staging"
    mkdir -p dist
    cmake --install "$1" --strip --prefix "$PWD/$staging/$name" >/dev/null
    tar -C "$staging" --owner=0 --group=0 --sort=name -czf "$staging/$name.tar.gz" "$name"
    cpack --config "$1/CPackConfig.cmake" -B "$staging" >/dev/null
    mv --verbose "$staging"/*.{tar.gz,rpm,deb} dist
}
