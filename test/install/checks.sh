# shellcheck shell=bash
# What `packages` and `fetch` share. They start in an empty folder with a copy of consumer/.

set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
isolate=$root/test/support/isolate

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# Shows a command, and its output only if it fails.
quietly() {
    echo "+ $*"
    "$@" &>log || { cat log; fail "$*"; }
}

# expect TEXT COMMAND...
expect() {
    quietly "${@:2}"
    grep -qF -- "$1" log || { cat log; fail "no '$1' from ${*:2}"; }
}

# check_programs FOLDER LIBDIR: the consumer's programs load that Dapple, and work.
check_programs() {
    [[ $(ldd "$1/program" | awk '$1 == "libdat2.so.2" { print $3 }') -ef $2/libdat2.so.2 ]] ||
        fail "$1/program does not load $2/libdat2.so.2"
    expect 'server: data verified' "$isolate" timeout 100 "$1/program"
    expect 'dapple opens' "$isolate" "$1/old_program" dapple
}

# check_main_job DAPPLE LIBDIR: Debian's dtest runs through that tool, on those libraries.
check_main_job() {
    quietly "$isolate" "$1" doctor
    # shellcheck disable=SC2016
    quietly "$isolate" env LD_DEBUG=libs bash -c '
        timeout 100 "$0" run -- dtest -b 65536 &>server &
        while kill -0 $! && [[ -z $(ss -Hltn "sport = 15828") ]]; do sleep 0.05; done
        timeout 100 "$0" run -- dtest -b 65536 -h 127.0.0.1 &>client
        wait' "$1"
    for side in server client; do
        for text in "calling init: $2/libdat2.so.2" 'read buffer contains' 'Test Complete. PASSED'; do
            grep -qF "$text" $side || { tail -n 30 $side; fail "no '$text' from the dtest $side"; }
        done
    done
}

# check_install DAPPLE LIBDIR [CMAKE_OPTION...]: an installed Dapple can be found, linked and run.
check_install() {
    quietly cmake -S consumer -B found "${@:3}"
    quietly cmake --build found
    check_programs found "$2"

    mkdir linked
    # shellcheck disable=SC2046
    quietly cc consumer/program.c $(pkg-config --cflags --libs dapple) -o linked/program
    # shellcheck disable=SC2046
    quietly cc -DUSE_DAT_1_2 consumer/old_program.c $(pkg-config --cflags --libs dapple-1.2) \
        -o linked/old_program
    check_programs linked "$2"
    expect 'OpenIB-cma opens' "$isolate" "$1" run -- linked/old_program OpenIB-cma

    check_main_job "$1" "$2"
    rm -r found linked
}
