# shellcheck shell=bash
# For the tests of isolation, in place of cli_harness.sh. Where cgroups are of version 2,
# $MW_TEST_CGROUP must name one with no processes, beneath which the agents may make theirs.
# shellcheck source=cli_harness.sh
source "$(dirname "${BASH_SOURCE[0]}")/cli_harness.sh"

isolate=(--isolate ${MW_TEST_CGROUP:+"--agent-option=--cgroup=$MW_TEST_CGROUP"})

skip_all() {
    echo "skipped: $*"
    exit 77
}

# It does not ask an agent, or a broken sandbox would be a reason to skip.
require_isolation() {
    local own
    ((EUID == 0)) || skip_all "isolation needs root"
    command -v bwrap >/dev/null || skip_all "bubblewrap is not installed"
    unshare --mount --net --pid --fork --mount-proc true || skip_all "namespaces are not allowed"
    own=$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)
    [[ -n ${MW_TEST_CGROUP:-} || (-n $own && -w /sys/fs/cgroup/memory$own) ]] ||
        skip_all "there is no writable cgroup of version 1, and MW_TEST_CGROUP is not set"
}

# start_isolated [AGENT-OPTION...]: a cluster of $hosts hosts with the tenants red and blue.
start_isolated() {
    start_cluster --tenants red,blue --hosts "${hosts:-1}" "${isolate[@]}" "${@/#/--agent-option=}"
}

# as TENANT COMMAND...
as() {
    MILKWEED_CONFIG=$MILKWEED_DEV_DIR/$1.yaml "${@:2}"
}

# worker NAME [SPAWN-OPTION...], and likewise neighbour.
worker() {
    milkweed spawn "$1" --class worker --module "$build/tests/worker1.so" "${@:2}"
}

neighbour() {
    milkweed spawn "$1" --class neighbour --module "$build/tests/neighbours.so" "${@:2}"
}

# ask MESH ENDPOINT [JSON]: prints the members' replies.
ask() {
    milkweed call "$@" --json | jq -cr '.value // .error.message | if type == "string" then
        rtrimstr("\n") else . end'
}

# shell MESH COMMAND: prints what the command prints at each worker.
shell() {
    ask "$1" shell "$(jq -n --arg command "$2" '$command')"
}

# gives OUTPUT COMMAND...
gives() {
    expect 0 "${@:2}"
    out_is "$1"
}

descendants() {
    local child
    for child in $(pgrep -P "$1" || true); do
        echo "$child"
        descendants "$child"
    done
}

# For a cluster with one daemon and one mesh, sets daemon, keeper, launcher and proc.
find_processes() {
    daemon=$(pgrep -P "$cluster_pid")
    keeper=$(pgrep -P "$daemon")
    launcher=$(pgrep -P "$keeper")
    [[ $(<"/proc/$launcher/comm") != bwrap ]] || launcher=$(pgrep -P "$launcher")
    # shellcheck disable=SC2034 # for the tests
    proc=$(pgrep -o -P "$launcher" milkweed-proc)
}

# Has the cluster's one worker leave a process in a session of its own, and sets stray as well.
leave_stray() {
    expect 0 shell "$1" 'setsid sleep 250 </dev/null >/dev/null 2>&1 &
        until pgrep -x -P $$ sleep; do :; done'
    find_processes
    # shellcheck disable=SC2034 # for the tests
    stray=$(pgrep -x -P "$launcher" sleep)
}

is_gone() {
    ! ps -o stat= -p "$1" | grep -qv '^Z' || fail "the process $1 is still there"
}

# cgroup_of PROCESS CONTROLLER: its folder.
cgroup_of() {
    local path
    path=$(sed -nE "s/^[0-9]+:([a-z_]+,)*$2(,[a-z_]+)*://p" "/proc/$1/cgroup")
    if [[ -n $path ]]; then
        echo "/sys/fs/cgroup/$2$path"
    else
        echo "/sys/fs/cgroup$(sed -n 's/^0:://p' "/proc/$1/cgroup")"
    fi
}

# The GPUs of lasting_driver.c, whose memory is in $scratch.
gpus=(GPU-b0b0b0b0-b0b0-b0b0-b0b0-b0b0b0b0b0b0 GPU-b1b1b1b1-b1b1-b1b1-b1b1-b1b1b1b1b1b1)

pretend_gpus() {
    export LD_LIBRARY_PATH=$build/tests/lasting_driver${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export CUDA_PRETEND_MEMORY=$scratch
    unset CUDA_VISIBLE_DEVICES
}

require_cuda_backend() {
    [[ -f $build/lib/milkweed/backend-cuda.so ]] ||
        skip_all "this build has no CUDA backend, so its agents offer no GPUs"
}

# The size takes pieces of several sizes. A health check may have the files mapped.
fill_gpus() {
    local gpu
    for gpu in "${gpus[@]}"; do
        head -c $((5 * 1024 + 192))K /dev/zero | tr '\0' x |
            dd of="$scratch/$gpu" conv=notrunc status=none
    done
}

# Prints "full", "clean" or "partial" for each GPU.
gpu_states() {
    local gpu states=()
    for gpu in "${gpus[@]}"; do
        case $(tr -d '\0' <"$scratch/$gpu" | wc -c) in
        0) states+=(clean) ;;
        "$(stat -c %s "$scratch/$gpu")") states+=(full) ;;
        *) states+=(partial) ;;
        esac
    done
    echo "${states[*]}"
}
