# What a connection's shell knows. It reads these, and then each request, from its stdin.
# Names start with ur_, so as not to change a variable that the container exports.

# A command shares our process group, and may well signal all of it, as `kill 0` does.
ur_signals='HUP INT QUIT ABRT USR1 USR2 ALRM TERM'
trap '' $ur_signals
ur_seen=
# For ur_detach. 1 and 2 will not do, as a redirection changes them for a moment.
exec 8>&1 9>&2

# TOKEN KIND NUMBER. See framing.py.
ur_mark() { printf '\377%s%s%03d' "$@"; }

ur_env() { exec env "$@"; }

ur_in() {
  cd -- "$1" || exit 126
  shift
  "$@"
}

# ID WORD... Every process of the command inherits the ID.
ur_become() {
  trap - $ur_signals
  exec 8>&- 9>&-
  export USERRUNTIME_EXEC="$1"
  shift
  "$@"
}

ur_with_nothing() { (ur_alone "$@") </dev/null; }
ur_with_stream() { (ur_alone "$@"); }
ur_with_bytes() { printf "$ur_bytes" 3>&- 4>&- | ur_alone "$@"; }
ur_alone() {
  exec >&3 2>&4 3>&- 4>&-
  ur_become "$@"
}

# TOKEN WITH ID WORD... The command gets pipes of its own, each copied by a cat. So the last marks
# are printed only when no process can write to those pipes any more.
ur_run() {
  ur_token=$1
  shift
  ur_mark "$ur_token" S 0
  {
    {
      "$@" 4>&1 >/dev/null 2>&1 # our own "Killed" is not the command's output
      ur_mark "$ur_token" E $? >&3
      ur_mark "$ur_token" E 0
    } | cat >&2 3>&-
  } 3>&1 | cat
  ur_is_alone
  ur_mark "$ur_token" C $?
  ur_mark "$ur_token" C 0 >&2
}

# PID. Sets $ur_group. The name before it may hold anything.
ur_inspect() {
  ur_stat=
  { while read -r ur_line; do ur_stat=$ur_line; done <"/proc/$1/stat"; } 2>/dev/null
  set -- ${ur_stat##*) }
  ur_group=$3
  [ "$ur_group" ]
}

# Fails if the last command left a process in our group, where the next one could signal it.
ur_is_alone() {
  for ur_round in 1 2 3 4 5 6 7 8; do
    set -- /proc/[0-9]*
    [ " $* " != "$ur_seen" ] || return 0
    ur_missed=
    for ur_process; do
      case $ur_seen in *" $ur_process "*) continue;; esac
      # One that has just ended may have left a child that is not in the list.
      ur_inspect "${ur_process#/proc/}" || ur_missed=1
      [ "$ur_group" != $$ ] || [ "$ur_process" = /proc/$$ ] || return 1
    done
    ur_seen=" $* "
    [ "$ur_missed" ] || return 0
  done
  return 1
}

# SIGNAL ID... Fails if no process has one of the IDs. It does not fork: the pod may be full.
ur_signal() {
  ur_name=$1 ur_found=1
  shift
  for ur_process in /proc/[0-9]*; do
    while read -r ur_line || [ "$ur_line" ]; do
      for ur_id; do
        case $ur_line in *"USERRUNTIME_EXEC=$ur_id"*)
          kill "-$ur_name" "${ur_process#/proc/}" && ur_found=0
        esac
      done
      ur_line=
    done <"$ur_process/environ"
  done 2>/dev/null
  return $ur_found
}

# GROUPS ID... Killing a group is one step, which no fork outruns. The IDs find those that left it.
ur_kill() {
  for ur_group in $1; do kill -KILL "-$ur_group" 2>/dev/null; done
  shift
  for ur_round in 1 2 3 4 5 6 7 8; do ur_signal KILL "$@" || return 0; done
  return 1
}

# PID of another shell. Replaces its cats by ones that discard what they read, so that a job can go
# on printing when that connection has closed.
ur_detach() {
  for ur_process in /proc/[0-9]*; do
    [ "$ur_process" != "/proc/$1" ] || continue
    if [ "$ur_process/fd/1" -ef "/proc/$1/fd/8" ] || [ "$ur_process/fd/1" -ef "/proc/$1/fd/9" ]; then
      { cat <&3 3<&- 8>&- 9>&- & } 3<"$ur_process/fd/0" && kill -KILL "${ur_process#/proc/}"
    fi
  done >/dev/null 2>&1
  return 0
}
