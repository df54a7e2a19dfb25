# Background processes: ur_process DIRECTORY VERB NAME ARGUMENT..., in a subshell.
# DIRECTORY/NAME/current names the latest run, whose files are ID.out and, at its end, ID.exit.
# Exit codes: 82 no such process, 85 it is running.
ur_process() {
  ur_top=$1 ur_verb=$2 ur_home=$1/$3
  shift 3
  "process_$ur_verb" "$@"
}

# Sets $ur_code, which is empty while it runs.
process_look() {
  ur_code= ur_id=
  { read -r ur_id ur_pid ur_leader <"$ur_home/current"; } 2>/dev/null || return 1
  ur_inspect "$ur_pid" && [ "$ur_group" = "$ur_leader" ] || ur_code=137
  [ ! -s "$ur_home/$ur_id.exit" ] || read -r ur_code <"$ur_home/$ur_id.exit"
}

# RUNTIME. In a /tmp that outlives pods, what its earlier pods left would stay for ever.
process_sweep() {
  for ur_mark in "${ur_top%/*}"/*/".of-$1"; do
    [ ! -e "$ur_mark" ] || [ "${ur_mark%/*}" = "$ur_top" ] || rm -rf "${ur_mark%/*}"
  done
}

# RUNTIME WORD... The connection is not used again, so the process has our group to itself.
process_start() {
  ! process_look || [ "$ur_code" ] || exit 85
  process_sweep "$1"
  mkdir -p "$ur_home" && true >"$ur_top/.of-$1" || exit
  shift
  # Of two callers at once, only one can create this.
  ur_claim=$ur_home/after-$ur_id
  (set -C && : >"$ur_claim") 2>/dev/null || exit 85
  [ ! "$ur_id" ] || rm -f "$ur_home/$ur_id.out"
  ur_id=$USERRUNTIME_EXEC
  exec 3>>"$ur_home/$ur_id.out"
  trap '' $ur_signals
  [ "$(process_run "$@" &)" ] && return
  rm -f "$ur_claim"
  exit 1
}

# WORD... With no record of it, as on a full disk, nobody could stop it. So the record comes first.
process_run() {
  read -r ur_pid ur_rest </proc/self/stat &&
    echo "$ur_id $ur_pid $$" >"$ur_home/next" && mv -f "$ur_home/next" "$ur_home/current" || exit
  echo recorded
  exec >/dev/null 2>&1
  (exec >&3 2>&3 3>&-; ur_become "$ur_id" "$@")
  echo $? >"$ur_home/$ur_id.exit"
}

process_list() {
  for ur_home in "$ur_top"/*; do
    ! process_look || echo "${ur_home##*/} $ur_code"
  done
}

# OFFSET LIMIT. The exit code is read first, so that no output can come after it.
process_read() {
  process_look || exit 82
  echo "$ur_code"
  tail -c "+$(($1 + 1))" "$ur_home/$ur_id.out" 2>/dev/null | head -c "$2"
}

# TENTHS of a second between SIGTERM and SIGKILL.
process_stop() {
  process_look || exit 82
  ur_groups= ur_left=$1
  if [ ! "$ur_code" ]; then
    ur_groups=$ur_leader
    kill -TERM "-$ur_leader"
    while process_look && [ ! "$ur_code" ] && [ $((ur_left -= 1)) -ge 0 ]; do sleep 0.1; done
  fi
  [ -s "$ur_home/$ur_id.exit" ] || echo "${ur_code:=137}" >"$ur_home/$ur_id.exit"
  ur_kill "$ur_groups" "$ur_id" || fail "its processes did not all end"
  echo "$ur_code"
}
