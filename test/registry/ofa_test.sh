#!/bin/bash
# OFA's providers load under a registry that was opened with RTLD_LOCAL, with or without a port in
# field 7, and again after they have been finalised. The device is absent, so the open gets as far
# as the provider's own error.
# Usage: ofa_test.sh LOADER LIBDAT2
set -eu
loader=$1 registry=$2

# result LIBRARY FIELD_7
result() {
    DAT_OVERRIDE=/dev/stdin "$loader" "$registry" a \
        <<< "a u2.0 nonthreadsafe default $1 dapl.2.0 '$2'" | grep '^DAT_'
    return "${PIPESTATUS[0]}"
}

if ! PATH=$PATH:/sbin ldconfig -p | grep -q libdaplofa.so.2; then
    echo "SKIP: OFA's providers (libdapl2) are not installed"
    exit 77
fi
for library in libdaplofa.so libdaploscm.so.2 libdaploucm.so.2; do
    clean=$(result $library 'absent0 1')
    [[ $clean == DAT_* && $clean != DAT_PROVIDER_NOT_FOUND ]]
    for field in absent0 $'absent0\t1'; do
        varied=$(result $library "$field")
        diff <(echo "$clean") <(echo "$varied")
    done
done
