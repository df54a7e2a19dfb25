"""Keeps what looks like a secret out of the manifests. When in doubt, it is one."""

import re
from collections.abc import Sequence

from userruntime.api.schema import Json
from userruntime.cli.docker.container import Container, note
from userruntime.cli.docker.owners import Fleet, several_users
from userruntime.mounts import paths

_NAME = re.compile(
    r"(token|secret|credential|cookie|signature|(api|access|private|secret|master)key)s?\b"
    r"|passw(or)?d|passphrase|webhook"
    r"|\b(key|pass|pw|pwd|psk|pin|jwt|auth|authorization|bearer|cred|salt|pepper|dsn|pat)s?\b"
)
# Names that say where a secret is, or how it is used.
_ABOUT = re.compile(
    r"\b(file|path|dir|host|port|name|type|mode|method|provider|enabled|limit|ttl|count|length"
    r"|timeout|seconds)$|\b(max|min|num)\b.*tokens$|^pwd$"
)
_VALUE = re.compile(
    r"://[^/\s:@]*:(?![0-9]+/)[^\s@]+@|-----BEGIN|\bBearer \S|\beyJ[\w-]{8,}\."
    r"|\b(sk[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AKIA|AIza)[\w-]{16,}"
    r"|^(?=.*[0-9])(?=.*[a-z])(?=.*[A-Z])[\w+=-]{32,}$"
)
_DIGEST = re.compile(r"\b(sha|md|commit|revision|checksum|digest|hash|id|version)\b")
_ASSIGNMENT = re.compile(r"""(?<![\w.-])([\w.-]+)(?:=\S|["']:|: )|(?<!\S)--([\w-]+) [^-]""")


def looks_secret(name: str, value: str) -> bool:
    names = [
        " ".join(re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)).lower()
        for text in (name, *map("".join, _ASSIGNMENT.findall(value)))
    ]
    return value.lower() not in ("", "true", "false") and bool(
        any(_NAME.search(words) and not _ABOUT.search(words) for words in names)
        or _VALUE.search(value)
        or (re.fullmatch("[0-9a-f]{32,}", value) and not _DIGEST.search(names[0]))
    )


def escape(text: str) -> str:
    """Keeps the kubelet from expanding $(NAME), and from reading $$ as $."""
    return re.sub(r"\$(?=[$(])", "$$", text)


def extract_secrets(container: Container) -> dict[str, str]:
    """Takes them out of the container. Its command is left in the kubelet's notation."""
    known = [v for name, v in container.env.items() if len(v) >= 8 and looks_secret(name, v)]

    def hidden(name: str, value: str) -> bool:
        return looks_secret(name, value) or any(secret in value for secret in known)

    secrets = {name: value for name, value in container.env.items() if hidden(name, value)}
    container.env = {name: value for name, value in container.env.items() if name not in secrets}
    for key in [key for key, value in container.labels.items() if hidden(key, value)]:
        del container.labels[key]
        container.leave_out(f"--label {key}", "it looks like a secret")
    words, option = [], ""
    for index, word in enumerate([*container.entrypoint, *container.cmd], 1):
        if is_secret := hidden("" if word.startswith("-") else option, word):
            secrets[f"ARGUMENT_{index}"] = word
        words.append(f"$(ARGUMENT_{index})" if is_secret else escape(word))
        option = word if word.startswith("-") and "=" not in word else ""
    split = len(container.entrypoint)
    container.entrypoint, container.cmd = words[:split], words[split:]
    return secrets


def place_secrets(fleet: Fleet, profile: str, shared: Sequence[str]) -> tuple[list[Json], Json]:
    """The template's variables, and each Secret's data by its name."""
    secrets = {member: extract_secrets(member) for member in fleet}
    variables: list[Json] = []
    data: Json = {}
    own_name = f"{profile}-user.{paths.USER}" + (f".agent.{paths.AGENT}" if fleet[0].agent else "")
    for name in sorted({name for own in secrets.values() for name in own}):
        values = {member: own[name] for member, own in secrets.items() if name in own}
        everybody, same = len(values) == len(fleet), len(set(values.values())) == 1
        common = everybody and same and (name in shared or several_users(fleet))
        pattern = f"{profile}-env" if common else own_name
        reference = {"name": pattern, "key": name} | ({} if everybody else {"optional": True})
        variables.append({"name": name, "valueFrom": {"secretKeyRef": reference}})
        note(f"{name} looks like a secret; it is read from {pattern}", *values)
        for member, value in values.items():
            data.setdefault(pattern.format(user=member.owner, agent=member.agent), {})[name] = value
    return variables, data
