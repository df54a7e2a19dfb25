"""Judges a run from the disks and the callers' own records. It shares nothing with the operator."""

import itertools
from collections import Counter, defaultdict
from typing import NamedTuple

# Each line: the user, the pod's UID, a counter, and the owner of every directory in sight.
# After SIGTERM it writes on for a second or two, so that a hasty successor would overlap.
WORKLOAD = """
cd "$UPLOADS/$ME"; [ -s owner ] || echo "$ME" > owner
n=0; last=-1; trap 'last=$((n + 4))' TERM
until [ $n = $last ]; do
  n=$((n + 1)); seen=
  for file in "$UPLOADS"/*/owner; do read -r owner < "$file"; seen="$seen $owner"; done
  echo "$ME $POD $n$seen" >> log
  sleep 0.5
done
"""
# A pod made from a cache that a stalled watch kept behind may predate its cause by this much.
_STALEST_SECONDS = 120
# An edit or a stop waits this long, at most, for an operator that works.
_SLOWEST_SECONDS = 60


class Call(NamedTuple):
    """One call that a backend made."""

    name: str
    token: str
    expected: object
    got: object
    runs: int | None = None
    """How often its command must have written the token to the user's disk."""


class Job(NamedTuple):
    """Work under a hold, for far less than busyDeadline."""

    name: str
    began: float
    ended: float
    killed_by: str | None


class Life(NamedTuple):
    """One pod, as the API server's watch told it."""

    name: str
    born: float
    ended: float | None
    lasted: bool
    """Whether its container ran long enough that it must have written."""


def runs_workload(pod):
    """One on a bad template ends at once, though a slow kubelet calls it ready for seconds."""
    return WORKLOAD in pod["spec"]["containers"][0]["command"]


def judge(logs, snapshots, lives, causes):
    """Lists the breaches of each kind.

    `logs` maps (disk, user) to the final text, and `snapshots` to a text read earlier. `lives`
    maps pod UIDs to a Life. `causes` lists, by runtime, when something gave cause to replace it.
    """
    found = {"overlaps": [], "lost writes": [], "cross-user reads": [], "needless replacements": []}
    writers = set()
    for (node, user), text in logs.items():
        lines = [line.split() for line in text.splitlines()]
        pods = [pod for pod, _ in itertools.groupby(line[1] for line in lines)]
        writers.update(pods)
        found["overlaps"] += [(user, pod) for pod, turns in Counter(pods).items() if turns > 1]
        found["cross-user reads"] += [line for line in lines if {line[0], *line[3:]} != {user}]
        counters = defaultdict(list)
        for _, pod, number, *_ in lines:
            counters[pod].append(int(number))
        gaps = [pod for pod, seen in counters.items() if seen != list(range(1, len(seen) + 1))]
        found["lost writes"] += [(node, user, pod) for pod in gaps]

    homes = Counter(user for _, user in logs)
    found["lost writes"] += [(user, "on two nodes") for user, count in homes.items() if count > 1]
    found["starts on an empty or stale home"] = []
    for (disk, user), earlier in snapshots.items():
        finals = [text for (_, owner), text in logs.items() if owner == user] or [""]
        if not all(text.startswith(earlier) or earlier.startswith(text) for text in finals):
            found["starts on an empty or stale home"].append((disk, user))
        elif max(map(len, finals)) < len(earlier):
            found["lost writes"].append((disk, user, "shrank"))
    found["lost writes"] += [
        (life.name, uid) for uid, life in lives.items() if life.lasted and uid not in writers
    ]
    ended = [life for uid, life in lives.items() if uid in writers and life.ended]
    found["needless replacements"] = _unexplained(ended, causes)
    return found


def judge_calls(calls, tokens, jobs, forced, evictions=()):
    """`tokens` is all that commands wrote. `forced` is as `causes`, for what no hold puts off.

    Nor can a hold stop an eviction that the API server was already working on when the job began.
    """
    runs = Counter(tokens.split())
    return {
        "calls with a wrong result": [
            call
            for call in calls
            if call.got != call.expected or call.runs not in (None, runs[call.token])
        ],
        "held jobs killed": [
            job
            for job in jobs
            if job.killed_by
            and not any(
                job.began - _SLOWEST_SECONDS <= at <= job.ended for at in forced.get(job.name, ())
            )
            and not any(n == job.name and came <= job.began <= done for n, came, done in evictions)
        ],
    }


def judge_bad_edits(names, probes):
    """Each probe is the logs at two moments, once a bad edit has had time to do its worst."""

    def size(logs, name):
        return sum(len(text) for (_, user), text in logs.items() if user == name)

    down = [n for before, after in probes for n in names if size(before, n) == size(after, n)]
    return {"users down for a bad edit": down}


def _unexplained(lives, causes):
    """Each cause explains the end of one pod at most."""
    unused = {name: sorted(times) for name, times in causes.items()}
    needless = []
    for life in sorted(lives, key=lambda life: life.ended):
        times = unused.get(life.name, [])
        fitting = [at for at in times if life.born - _STALEST_SECONDS <= at <= life.ended]
        if fitting:
            times.remove(fitting[0])
        else:
            needless.append(life)
    return needless
