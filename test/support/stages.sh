# shellcheck shell=bash
# Runs checks one after another, carries on after a failure, and sums up at the end.

stage_lines=()
passed=0 failed=0 skipped=0

# stage NAME COMMAND...
# A command that ends with a line "N passed, N failed" counts as that many checks, and any other
# as one.
stage() {
    local name=$1 start=$SECONDS log status good bad missed
    shift
    printf '\n==== %s: %s\n' "$name" "$*"
    log=$(mktemp)
    "$@" 2>&1 </dev/null | tee "$log" && status=0 || status=$?
    read -r good _ bad _ missed _ < <(
        tail -n 1 "$log" | grep -E '^[0-9]+ passed, [0-9]+ failed' ||
            echo "$((status == 0)) passed, 0 failed, $((status == 77)) skipped")
    rm "$log"
    if ((status != 0 && status != 77 && bad == 0)); then bad=1; fi
    ((passed += good, failed += bad, skipped += missed, 1))
    stage_lines+=("$(printf '%-10s %-6s %5d s %6d passed %4d failed %4d skipped' "$name" \
        "$( ((bad)) && echo FAILED || echo ok)" $((SECONDS - start)) "$good" "$bad" $((missed)))")
}

# begin_behind COMMAND...: starts it on the processor time that the next stages leave idle.
# `stage NAME finish_behind` then waits for it, and shows its output.
begin_behind() {
    behind_log=$(mktemp)
    (nice -n 19 "$@" && echo 0 >&3 || echo $? >&3) </dev/null &>"$behind_log" 3>"$behind_log.status" &
    behind=$!
}

finish_behind() {
    tail --lines +1 --follow --pid "$behind" "$behind_log"
    local status
    status=$(<"$behind_log.status")
    rm "$behind_log" "$behind_log.status"
    return "${status:-1}"
}

summarise() {
    printf '%s\n' '' '==== Summary' "${stage_lines[@]}"
    echo "$passed passed, $failed failed, $skipped skipped"
    ((failed == 0))
}
