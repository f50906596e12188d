#!/bin/bash
# A copy of the registry finds its own dat.conf and providers, wherever it is put.
# Usage: loading_test.sh LOADER LIBDAT2 MOCK
set -eu
loader=$1
top=$(mktemp -d)
trap 'rm -rf "$top"' EXIT
prefix="$(realpath "$top")/moved prefix"
mkdir -p "$prefix/lib" "$prefix/etc"
cp "$2" "$prefix/lib/libdat2.so.2"
cp "$3" "$prefix/lib/libbeside.so.2"
cp "$3" "$prefix/lib/libold.so.1"
cd "$prefix"
unset DAT_OVERRIDE

# expect LIBRARY LINE...: with an entry for LIBRARY, the loader prints these lines.
expect() {
    echo "a u2.0 nonthreadsafe default \"$1\" v.2.0 x" > etc/dat.conf
    shift
    diff <(printf '%s\n' "$@") <("$loader" "${registry:-lib/libdat2.so.2}" a)
}

for library in {,"$prefix/lib/"}libbeside.so{.2,}; do
    expect "$library" DAT_SUCCESS "$prefix/etc/dat.conf" "$prefix/lib/libbeside.so.2"
done
ln -s "$prefix/lib/libdat2.so.2" "$top/link.so"
registry=$top/link.so expect libbeside.so.2 DAT_SUCCESS "$prefix/etc/dat.conf" \
    "$prefix/lib/libbeside.so.2"
expect libold.so.1 DAT_PROVIDER_NOT_FOUND "$prefix/etc/dat.conf" \
    "\"$prefix/lib/libold.so.1\" is a DAT 1.2 provider; name a 2.0 one"

# An empty DAT_OVERRIDE is no override, a missing file has no substitute, and a FIFO does not hang.
DAT_OVERRIDE='' expect libbeside.so DAT_SUCCESS "$prefix/etc/dat.conf" "$prefix/lib/libbeside.so.2"
mkfifo fifo
for file in missing fifo etc; do
    DAT_OVERRIDE="$prefix/$file" expect libbeside.so DAT_PROVIDER_NOT_FOUND "$prefix/$file"
done

# Without its own file, the registry takes the system's.
rm etc/dat.conf
for file in /etc/dat.conf /etc/rdma/dat.conf; do
    [[ -e $file ]] || continue
    diff <(echo "$file") <("$loader" lib/libdat2.so.2 no-such-adapter | sed -n 2p)
    break
done
