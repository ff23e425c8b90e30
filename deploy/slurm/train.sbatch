#!/bin/bash
# Runs a job with one task on each node. docs/slurm.md is the manual.
#
#   sbatch --nodes=4 --cpus-per-task=8 --mem=16G train.sbatch [--FLAG=VALUE...] PROGRAM [ARGUMENT...]
#
# Each node gets a server, and each worker a copy of the program, which finds its session's target
# in TENSORD_TARGET. If the program is `python -m tensord.run ...`, every node runs it, and it starts
# the servers itself. Both get TF_CONFIG. The flags are for the servers.
#
#   PS_TASKS        How many of the nodes are parameter servers (1)
#   TENSORD_CHIEF   none, task (as for an Estimator) or coordinator (ParameterServerStrategy) (none)
#   TENSORD_TLS     on or off (on)
#   TENSORD         The server (tensord, on PATH)
#   TENSORD_PORT    Each task's port (one that is free)
#   TENSORD_FLAGS   More flags, separated by spaces
#
#SBATCH --job-name=tensord
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=1
set -euo pipefail

readonly STOP_SECONDS=30 # From the signal that stops the steps until they are killed.
readonly PYTHON_MB=512   # What is left to a program that only starts a ps.

say() { echo "train.sbatch: $*" >&2; }
refuse() {
  say "$@"
  exit 2
}

# ---- On the nodes. sbatch copies only this file, so these functions travel as text. ----

# It is below Linux's ports for outgoing connections. Jobs that start together try different ones.
free_port() {
  local used port try
  used=$(cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk '{print $2}') || true
  for ((try = 0; try < 10000; try++)); do
    port=$((20000 + (SLURM_JOB_ID + try * 3571) % 10000))
    if [[ $used != *:$(printf %04X "$port")* ]]; then
      echo "$port"
      return
    fi
  done
  say "No port from 20000 to 29999 is free on $SLURMD_NODENAME. Set TENSORD_PORT."
  return 1
}

# Opens a file that has no name, so that it goes with this process even after SIGKILL.
open_nameless() {
  local path
  path=$(mktemp /dev/shm/tensord.XXXXXXXX) || return
  eval "exec $1<>\"\$path\""
  rm "$path"
}

# The key never leaves its node, and there is no authority: tasks trust each other's certificates.
make_certificate() {
  local output config="
    [req]
    prompt = no
    distinguished_name = name
    x509_extensions = extensions
    [name]
    CN = job $SLURM_JOB_ID node $SLURM_NODEID
    [extensions]
    basicConstraints = CA:FALSE
    subjectAltName = DNS:$SLURMD_NODENAME"
  if ! output=$(openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 3650 \
    -config <(echo "$config") -keyout /dev/fd/7 -out /dev/fd/8 2>&1); then
    say "openssl cannot make a certificate on $SLURMD_NODENAME: $output"
    return 1
  fi
}

# Exiting would make srun kill the step, which can lose the message or leave another node's file.
report_failure() {
  echo "node failed"
  read -r || true
  exit 1
}

# Describes its node, and then holds its key (7), its certificate (8) and the job's certificates (9)
# until it reads "end". A signal to the job's steps kills it, however the program takes that.
keep_node() {
  local port=${TENSORD_PORT:-} memory=${SLURM_MEM_PER_NODE:-0} certificate=- line
  trap '' USR1 USR2
  [[ $port ]] || port=$(free_port) || report_failure
  ((memory > 0)) || memory=$((${SLURM_MEM_PER_CPU:-0} * SLURM_CPUS_ON_NODE))
  if [[ $1 == on ]]; then
    for line in 7 8 9; do open_nameless "$line" || report_failure; done
    make_certificate || report_failure
    certificate=$(grep -v -e ----- /dev/fd/8 | tr -d '\n')
  fi
  echo "node $SLURMD_NODENAME $$ $port $memory $SLURM_CPUS_ON_NODE $certificate"
  while read -r line; do
    case $line in
      start) echo ready ;;
      end) return 0 ;;
      *) echo "$line" >&9 ;;
    esac
  done
  return 1
}

# Usage: run_beside KEEPER_PID ROLE COMMAND...
run_beside() {
  kill -0 "$1" 2>/dev/null || exit 143 # The job was stopped while this step was on its way.
  if [[ $2 == server ]]; then trap '' USR1 USR2; fi # They are meant for the programs.
  shift 2
  if ! command -v -- "$1" >/dev/null && [[ -x ./$1 ]]; then set -- "./$1" "${@:2}"; fi # As srun.
  exec -- "$@"
}

# Usage: as_script FUNCTION ARGUMENT...
as_script() {
  echo "set -eu"
  declare -f say free_port open_nameless make_certificate report_failure keep_node run_beside
  printf '%q ' "$@"
}

# ---- In the batch step. ----

read_settings() {
  num_ps=${PS_TASKS:-1} chief=${TENSORD_CHIEF:-none} tls=${TENSORD_TLS:-on}
  read -d '' -ra flags <<<"${TENSORD_FLAGS:-}" || true
  while [[ ${1:-} == --?* ]]; do
    flags+=("$1")
    shift
  done
  if [[ ${1:-} == -- ]]; then shift; fi
  program=("$@")

  [[ ${SLURM_JOB_NODELIST:-} ]] || refuse "This is no Slurm job. Submit the script with sbatch."
  (($# > 0)) || refuse "Want a program to run, as in: sbatch train.sbatch python train.py"
  [[ $num_ps =~ ^(0|[1-9][0-9]{0,5})$ ]] || refuse "PS_TASKS must be a number, not '$num_ps'"
  [[ $tls =~ ^(on|off)$ ]] || refuse "TENSORD_TLS must be on or off, not '$tls'"
  [[ $chief =~ ^(none|task|coordinator)$ ]] ||
    refuse "TENSORD_CHIEF must be none, task or coordinator, not '$chief'"
  if [[ ${TENSORD_PORT:-} ]]; then
    [[ $TENSORD_PORT =~ ^[1-9][0-9]{0,4}$ ]] && ((TENSORD_PORT < 65536)) ||
      refuse "TENSORD_PORT must be from 1 to 65535, not '$TENSORD_PORT'"
  fi

  local i
  launcher_words=0 # How many words of the program come before the flags of tensord.run.
  for ((i = 2; i < $# && launcher_words == 0; i++)); do
    if [[ ${program[i - 1]} == -m && ${program[i]} == tensord.run ]]; then
      launcher_words=$((i + 1))
    fi
  done

  if [[ $tls == off ]]; then
    say "Without TLS, anyone with an account on one of these nodes can use the tasks on the others."
  elif [[ $chief == coordinator ]]; then
    refuse "A coordinator cannot speak TLS. Set TENSORD_TLS=off, on nodes that only you can use."
  elif ((launcher_words > 0)) && [[ ${SLURM_JOB_GPUS:-} ]]; then
    refuse "A worker with a GPU stays on stock TensorFlow, which cannot speak TLS." \
      "Set TENSORD_TLS=off, on nodes that only you can use."
  fi
}

assign_nodes() {
  local names i
  names=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
  mapfile -t nodes <<<"$names"
  types=() indices=()
  for ((i = 0; i < num_ps; i++)); do types+=(ps) indices+=("$i"); done
  if [[ $chief != none ]]; then types+=(chief) indices+=(0); fi
  for ((i = 0; ${#types[@]} < ${#nodes[@]}; i++)); do types+=(worker) indices+=("$i"); done
  if ((${#types[@]} > ${#nodes[@]})) || [[ $i == 0 && $chief != task ]]; then
    refuse "Want more nodes than ${#nodes[@]} for PS_TASKS ($num_ps) and TENSORD_CHIEF ($chief)"
  fi
}

# Fails if the keepers have gone. Only the subshell dies of SIGPIPE.
tell_keepers() { (printf '%s\n' "$@" >&"$to_keepers") 2>/dev/null; }

# Usage: hear_keepers WORD. Sets `heard` to what follows it on a line from each node.
hear_keepers() {
  local word rest has_failed=false
  heard=()
  while ((${#heard[@]} < ${#nodes[@]})) && read -r word rest <&"$from_keepers"; do
    if [[ $word == "$1" ]]; then heard+=("$rest"); fi
    if [[ $rest == failed ]]; then has_failed=true; fi
  done
  if $has_failed || ((${#heard[@]} < ${#nodes[@]})); then
    say "The nodes could not be prepared"
    exit 1
  fi
}

prepare_nodes() {
  local line node pid port memory cpus certificate trusted=()
  coproc {
    exec "${SRUN[@]}" --job-name=keys --nodes=${#nodes[@]} --ntasks=${#nodes[@]} \
      --ntasks-per-node=1 --input=all --kill-on-bad-exit=1 bash -c "$(as_script keep_node "$tls")"
  }
  keepers=$!
  exec {from_keepers}<&"${COPROC[0]}" {to_keepers}>&"${COPROC[1]}"

  declare -gA keeper_on port_on memory_on cpus_on
  hear_keepers node
  for line in "${heard[@]}"; do
    read -r node pid port memory cpus certificate <<<"$line"
    # A job that names no amount has all that Slurm knows of.
    ((memory > 0)) || memory=$(sinfo --noheader --Node --nodes="$node" --format=%m | sed -n 1p)
    keeper_on[$node]=$pid port_on[$node]=$port memory_on[$node]=$memory cpus_on[$node]=$cpus
    if [[ $tls == on ]]; then
      trusted+=("-----BEGIN CERTIFICATE-----" "$(fold -w 64 <<<"$certificate")")
      trusted+=("-----END CERTIFICATE-----")
    fi
  done
  tell_keepers "${trusted[@]}" start || true
  hear_keepers ready
}

cluster_json() {
  local type i addresses json=""
  for type in ps chief worker; do
    addresses=""
    for i in "${!nodes[@]}"; do
      if [[ ${types[i]} == "$type" ]]; then
        addresses+="${addresses:+,}\"${nodes[i]}:${port_on[${nodes[i]}]}\""
      fi
    done
    if [[ $addresses ]]; then json+="${json:+,}\"$type\":[$addresses]"; fi
  done
  echo "{$json}"
}

# Usage: memory_limit TYPE MIB. The server cannot tell how much of its node the job has.
memory_limit() {
  local half=$(($2 / 2)) most=$(($2 * 9 / 10))
  if (($2 <= 1)); then # Slurm was not told the node's memory, so the server's own default holds.
    echo 0
  elif ((launcher_words == 0)) && [[ $1 == ps || $chief == coordinator ]]; then
    echo "$most"
  elif [[ $1 == ps || $chief == coordinator ]]; then
    echo $((most - PYTHON_MB > half ? most - PYTHON_MB : half))
  else
    echo "$half"
  fi
}

# Usage: start_step ROLE NODE NAME COMMAND...
# The job ends when every `leader` has. A `follower` may finish before that, and a `server` not.
start_step() {
  "${SRUN[@]}" --job-name="$3" --nodes=1 --ntasks=1 --nodelist="$2" \
    bash -c "$(as_script run_beside "${keeper_on[$2]}" "$1" "${@:4}")" </dev/null &
  role_of[$!]=$1 title_of[$!]="$3 on $2"
}

start_task() {
  local node=$1 type=$2 name=$2-$3 role=follower limit own
  local files=/proc/${keeper_on[$node]}/fd
  export TF_CONFIG="{\"cluster\":$cluster,\"task\":{\"type\":\"$type\",\"index\":$3}}"
  export TENSORD_TARGET="grpc://$node:${port_on[$node]}"
  limit=$(memory_limit "$type" "${memory_on[$node]}")
  own=("--max_memory_mb=$limit")
  if [[ $tls == on ]]; then
    own+=("--tls_key=$files/7" "--tls_cert=$files/8" "--tls_ca=$files/9")
    if [[ $type == ps ]] && ((launcher_words == 0)); then own+=(--tls_only); fi
  fi
  own+=("${flags[@]}") # The user's come last, and so prevail.
  say "$name is at $node:${port_on[$node]}, with ${cpus_on[$node]} CPUs and ${memory_on[$node]} MiB"

  if [[ $type == chief || ($type == worker && $chief == none) ]]; then role=leader; fi
  if ((launcher_words > 0)); then
    start_step "$role" "$node" "$name" \
      "${program[@]:0:launcher_words}" "${own[@]}" "${program[@]:launcher_words}"
    return
  fi
  if [[ $type != chief || $chief != coordinator ]]; then
    start_step server "$node" "$name-server" "${TENSORD:-tensord}" "${own[@]}"
  fi
  if [[ $type == chief || ($type == worker && $chief != coordinator) ]]; then
    start_step "$role" "$node" "$name" "${program[@]}"
  fi
}

has_ended() { ! kill -0 "$1" 2>/dev/null; }

check_keepers() {
  wait "$keepers" || {
    say "The job's steps were stopped before it had finished"
    exit 143
  }
}

# Polled, since `wait -n` says which process has ended only from Bash 5.1 on.
watch_steps() {
  local pid status
  while [[ ${role_of[*]} == *leader* ]]; do
    sleep 0.2
    if has_ended "$keepers"; then check_keepers; fi
    for pid in "${!role_of[@]}"; do
      has_ended "$pid" || continue
      status=0
      wait "$pid" || status=$?
      if [[ $status != 0 || ${role_of[$pid]} == server ]]; then
        say "${title_of[$pid]} ended before the job did, with status $status"
        exit $((status == 0 ? 1 : status))
      fi
      say "${title_of[$pid]} has finished"
      unset "role_of[$pid]"
    done
  done
  # A program may save its work on SIGTERM and exit with 0. Only the keepers can tell.
  tell_keepers end || true
  check_keepers
  has_finished=true
}

# srun answers SIGTERM by killing its step, so the signal goes through Slurm first.
stop_steps() {
  local deadline=$((SECONDS + STOP_SECONDS)) job=$SLURM_JOB_ID
  trap '' TERM INT HUP
  # One task of an array has the number of the whole array.
  if [[ ${SLURM_ARRAY_JOB_ID:-} ]]; then job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID; fi
  # If the keepers are dead the steps have had a signal, and a second one would cut their end short.
  $has_finished || sleep 1
  if $has_finished || ! has_ended "$keepers"; then scancel --quiet --signal=TERM "$job" || true; fi
  while [[ $(jobs -pr) ]] && ((SECONDS < deadline)); do sleep 0.2; done
  # shellcheck disable=SC2046 # One process id a word.
  kill $(jobs -pr) 2>/dev/null || true
  wait
}

readonly SRUN=(srun --overlap --cpu-bind=none --export=ALL)
declare -A role_of title_of
has_finished=false keepers=""

read_settings "$@"
assign_nodes
trap stop_steps EXIT
trap 'exit 143' TERM INT HUP
prepare_nodes
cluster=$(cluster_json)
for n in "${!nodes[@]}"; do start_task "${nodes[n]}" "${types[n]}" "${indices[n]}"; done
watch_steps
say "The job has finished. Stopping its servers."
