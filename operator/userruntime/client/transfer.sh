# File calls: ur_files ROOTS VERB PATH ARGUMENT..., in a subshell. ROOTS is a quoted list.
# Exit codes: 81 outside, 82 missing, 83 not a regular file, 84 not a directory. Other failures say
# why on stderr. Starting a program costs as much as the rest of a call, so builtins come first.
ur_files() {
  export LC_ALL=C
  roots=$1 verb=$2 path=$3
  shift 3
  "files_$verb" "$@"
}

fail() {
  echo "$1" >&2
  exit 1
}

# Whether this is one of the roots, or a directory beneath one. It climbs by inode, so a link that
# is swapped in cannot mislead it.
is_inside() {
  up=$1
  eval "set -- $roots"
  while :; do
    for root; do [ ! "$up" -ef "$root" ] || return 0; done
    [ -d "$up/.." ] && [ ! "$up" -ef "$up/.." ] || return 1
    up=$up/..
  done
}

# Enters the deepest directory of a path, through any links. $rest is what is left, as in /a/b.
# From then on everything is relative to a directory that no link can redirect.
approach() {
  known=$1 rest= links=0
  until cd -P "${known:-/}" 2>/dev/null; do
    [ "$known" ] || fail "Permission denied"
    if [ -L "$known" ]; then
      [ $((links += 1)) -le 40 ] || exit 82
      # The dot keeps a newline at the end of a name.
      target=$(readlink "$known" && echo .) && target=${target%??} || exit
      case $target in /*) known=$target;; *) known=${known%/*}/$target;; esac
    else
      case ${known##*/} in '' | .) ;; *) rest=/${known##*/}$rest;; esac
      known=${known%/*}
    fi
  done
  next=${rest#/} && next=./${next%%/*}
  # A root may itself be a file, or a directory that cannot be entered.
  is_inside . || { [ "$rest" ] && [ ! -L "$next" ] && is_root "$next"; } || exit 81
  case $rest/ in */../*) exit 82;; esac
  [ ! "$rest" ] || [ ! -d "$next" ] || [ -x "$next" ] || [ "$verb$rest" = "stat${next#.}" ] ||
    fail "Permission denied"
}

is_root() {
  candidate=$1
  eval "set -- $roots"
  for root; do [ ! "$candidate" -ef "$root" ] || return 0; done
  return 1
}

enter() {
  approach "$1"
  [ ! "$rest" ] || { [ -e ".$rest" ] && exit 84 || exit 82; }
}

# Makes and enters these directories, given as /a/b, beneath the present one.
descend() {
  todo=$1
  while [ "$todo" ]; do
    todo=${todo#/} && step=./${todo%%/*} && todo=${todo#"${step#./}"}
    [ -d "$step" ] || [ ! -e "$step" ] || exit 84
    [ -d "$step" ] || mkdir -p "$step" || exit
    cd -P "$step" 2>/dev/null || fail "Permission denied"
    is_inside . || exit 81
  done
}

make_way_for_part() {
  part=.userruntime-$token
  trap '[ ! -e "$part" ] || rm -rf "$part"' EXIT
  trap 'exit 1' HUP PIPE TERM
}

# LIMIT. Prints the size on a line, then the file if that is within the limit.
files_read() {
  approach "$path"
  [ -e ".$rest" ] || exit 82
  [ -f ".$rest" ] || exit 83
  [ -r ".$rest" ] || fail "Permission denied"
  # A link may have been swapped in since, so what counts is the file that is open.
  exec 3<".$rest"
  opened=$(readlink /proc/self/fd/3) || exit
  [ "${opened%/*}" = "${PWD%/}" ] || exit 81
  size=$(stat -L -c %s /proc/self/fd/3) || exit
  echo "$size"
  [ "$size" -gt "${1:-$size}" ] || exec cat <&3
}

# TOKEN MODE [FORMAT]. The data is a format of printf, or else comes on stdin with a seal.
files_write() {
  token=$1 mode=$2
  case $path in */ | */.) exit 83;; esac
  approach "$path"
  [ ! -e ".$rest" ] || [ -f ".$rest" ] || exit 83
  name=./${rest##*/}
  descend "${rest%/*}"
  is_inside . || fail "Permission denied"
  make_way_for_part
  [ "$mode" ] || [ ! -e "$name" ] || mode=$(stat -c %a "$name")
  umask 077
  set -C
  if [ $# = 3 ]; then
    # Only cat names the cause of a failure.
    { printf "$3" >"$part"; } 2>/dev/null || { rm -f "$part" && printf "$3" | cat >"$part"; } || exit
  else
    cat >"$part" || exit
    size=$(($(stat -c %s "$part") - 52))
    [ "$(tail -c 52 "$part")" = "$(printf %s%020d "$token" "$size")" ] ||
      fail "the data did not arrive whole"
    truncate -s "$size" "$part" || exit
  fi
  chmod "${mode:-644}" "$part" && mv -fT "$part" "$name"
}

# No name holds two slashes, so they end a record.
describe() { [ $# = 0 ] || stat -c '%f %s %Y %i %y %n//' "$@"; }

files_stat() {
  approach "$path"
  [ -e ".$rest" ] || exit 82
  describe ".$rest"
}

# Describes what a directory holds, some at a time, and passes over what has gone meanwhile.
describe_all() {
  [ -r "$1" ] && [ -x "$1" ] || fail "Permission denied"
  within=$1
  set --
  for entry in "$within"/* "$within"/.[!.]* "$within"/..?*; do
    [ -e "$entry" ] || [ -L "$entry" ] || continue
    set -- "$@" "$entry"
    [ $# -lt 100 ] || { describe "$@" 2>/dev/null; set --; }
  done
  describe "$@" 2>/dev/null || :
}

files_list() {
  enter "$path"
  describe_all .
}

files_tree() {
  enter "$path"
  describe_tree .
}

describe_tree() {
  [ -d "$1" ] || return 0
  describe_all "$1"
  for entry in "$1"/*/ "$1"/.[!.]*/ "$1"/..?*/; do
    [ -L "${entry%/}" ] || describe_tree "${entry%/}"
  done
}

# SEGMENT... Prints each match, as in /a/b, and a NUL.
files_glob() {
  enter "$path"
  top=$PWD IFS=
  match '' "$@"
}

# DIRECTORY SEGMENT... The shell's own expansion does the matching, and never runs anything.
match() {
  cd -P "$top$1/" 2>/dev/null && is_inside . || return 0
  if [ "$2" = '**' ]; then
    for entry in ./*/; do match_beneath "${entry%/}" "$@"; done
    here=$1 && shift 2 && match "$here" "$@"
    return 0
  fi
  for entry in ./$2; do
    case $entry in ./. | ./..) continue;; esac
    if [ $# -gt 2 ]; then
      match_rest "$entry" "$@"
    elif [ -e "$entry" ] || [ -L "$entry" ]; then
      printf '%s\000' "$1${entry#.}"
    fi
  done
}

# ./NAME DIRECTORY SEGMENT... Goes on in NAME, with the same segments or without the first.
match_beneath() { here=$2${1#.} && shift 2 && { [ -L "$top$here" ] || match "$here" "$@"; }; }
match_rest() { here=$2${1#.} && shift 3 && match "$here" "$@"; }

files_mkdir() {
  approach "$path"
  descend "$rest"
}

# NAME [-r], where PATH is its directory. A link is removed, and never followed.
files_remove() {
  name=./$1 flag=$2
  enter "$path"
  [ -e "$name" ] || [ -L "$name" ] || exit 82
  eval "set -- $roots"
  for root; do case $root/ in "${PWD%/}${name#.}"/*) fail "Operation not permitted";; esac; done
  if [ "$flag" ] || [ -L "$name" ] || [ ! -d "$name" ]; then
    exec rm -f $flag "$name"
  fi
  exec rmdir "$name"
}

files_pack() {
  enter "$path"
  exec tar -c -f - .
}

# TOKEN. A tar archive on stdin has files/, and then a member of that name to seal it.
files_unpack() {
  token=$1
  approach "$path"
  descend "$rest"
  make_way_for_part
  mkdir -m 700 "$part" && tar -x -o -f - -C "$part" || exit
  [ -e "$part/$token" ] || fail "the data did not arrive whole"
  # A command line has room for this many names.
  batch= count=0
  while [ $((count += 1)) -le 1000 ]; do batch="$batch \${$count+\"\${$count}\"}"; done
  (merge "$PWD/$part/files")
}

# Moves what a staged folder holds into the present directory: folders first, then files in batches.
merge() {
  from=$1
  for entry in "$from"/*/ "$from"/.[!.]*/ "$from"/..?*/; do
    [ -d "$entry" ] || continue
    entry=${entry%/} && name=./${entry##*/}
    if [ -d "$name" ]; then
      (cd -P "$name" && { is_inside . || exit 81; } && merge "$entry") && rmdir "$entry" || exit
    else
      mv -fT "$entry" "$name" || exit
    fi
  done
  exec 3<.
  for pattern in '*' '.[!.]*' '..?*'; do
    cd "$from" && set -- ./$pattern && { [ -e "$1" ] || set --; } && cd -P /proc/self/fd/3 || exit
    while [ $# != 0 ]; do
      eval "replace $batch"
      shift $(($# < 1000 ? $# : 1000))
    done
  done
}

# ./NAME... A replaced file keeps its mode, unless the new one is executable.
replace() {
  modes=$(stat -L -c %a "$@" 2>/dev/null)
  for mode in $modes; do [ "$mode" = 644 ] || { keep_modes "$@"; break; }; done
  (cd "$from" && exec mv -f "$@" /proc/self/fd/3/) || exit
}

# Gives each staged file the mode of the one that it replaces, with one chmod for a run of equals.
keep_modes() {
  for name; do
    shift
    [ ! -f "$name" ] || [ -x "$from/$name" ] || set -- "$@" "$name"
  done
  [ $# != 0 ] || return 0
  modes=$(stat -L -c %a "$@") || exit
  last=
  for mode in $modes end; do
    if [ "$last" ] && [ "$mode" != "$last" ]; then
      (cd "$from" && eval "exec chmod $last $run") || exit
      run=
    fi
    [ "$last" ] || run= count=0
    last=$mode run="$run \"\${$((count += 1))}\""
  done
}
