"""Keeps what looks like a secret out of the manifests. When in doubt, it is one."""

import re
from collections.abc import Mapping

from userruntime.api.schema import Json
from userruntime.cli.docker.container import Container
from userruntime.cli.docker.owners import Owner
from userruntime.mounts import paths

_NAME = re.compile(
    r"(?i)(token|secret|passw(or)?d|passphrase|credential|cookie|signature|webhook"
    r"|(api|access|private|secret)key|(?<![a-z])(key|pass|pwd|auth|authorization|salt|dsn|pat)s?\b)"
)
_NAMES_A_PLACE = re.compile(r"(?i)\b(file|path|dir|limit|ttl|count|tokens)$")
_VALUE = re.compile(
    r"://[^/\s:@]*:[^/\s@]+@|-----BEGIN|\bBearer \S|\beyJ[\w-]{8,}\."
    r"|\b(sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AKIA|AIza)[\w-]{16,}"
    r"|^(?=.*[0-9])(?=.*[a-z])(?=.*[A-Z])[\w+=-]{32,}$"
)
_ASSIGNMENT = re.compile(r"(?<![\w.-])([\w.-]+)=\S|(?<!\S)--([\w-]+) [^-]")


def _secret_name(name: str) -> bool:
    words = name.replace("_", " ")
    return bool(_NAME.search(words)) and not _NAMES_A_PLACE.search(words)


def looks_secret(name: str, value: str) -> bool:
    names = [name, *(one or other for one, other in _ASSIGNMENT.findall(value))]
    return bool(value) and (any(map(_secret_name, names)) or _VALUE.search(value) is not None)


def escape(text: str) -> str:
    """Keeps the kubelet from expanding $(NAME), and from reading $$ as $."""
    return re.sub(r"\$(?=[$(])", "$$", text)


def extract_secrets(container: Container) -> dict[str, str]:
    """Takes them out of the container. Its command is left in the kubelet's notation."""
    secrets = {name: value for name, value in container.env.items() if looks_secret(name, value)}
    container.env = {name: value for name, value in container.env.items() if name not in secrets}
    known = [value for value in secrets.values() if len(value) >= 8]

    def hidden(name: str, value: str) -> bool:
        return looks_secret(name, value) or any(secret in value for secret in known)

    for name in [name for name, value in container.env.items() if hidden(name, value)]:
        secrets[name] = container.env.pop(name)
    for key in [key for key, value in container.labels.items() if hidden(key, value)]:
        del container.labels[key]
        container.left_out.add(f"--label {key}")

    words, option = [], ""
    for index, word in enumerate([*container.entrypoint, *container.arguments], 1):
        if hidden("" if word.startswith("-") else option, word):
            secrets[f"ARGUMENT_{index}"] = word
            words.append(f"$(ARGUMENT_{index})")
        else:
            words.append(escape(word))
        option = word if word.startswith("-") and "=" not in word else ""
    split = len(container.entrypoint)
    container.entrypoint, container.arguments = words[:split], words[split:]
    return secrets


def place_secrets(
    secrets: Mapping[Owner, Mapping[str, str]], profile: str
) -> tuple[list[Json], dict[str, dict[str, str]]]:
    """The template's variables, and each Secret's data by its name.

    A value that every owner has goes in one Secret. Otherwise each owner gets their own, so that
    nobody is ever given another's.
    """
    variables: list[Json] = []
    data: dict[str, dict[str, str]] = {}
    per_agent = any(owner.agent for owner in secrets)
    own_name = f"{profile}-user.{paths.USER}" + (f".agent.{paths.AGENT}" if per_agent else "")
    for name in sorted({name for own in secrets.values() for name in own}):
        values = {owner: own[name] for owner, own in secrets.items() if name in own}
        everybody = len(values) == len(secrets)
        shared = everybody and len(values) > 1 and len(set(values.values())) == 1
        pattern = f"{profile}-env" if shared else own_name
        reference = {"name": pattern, "key": name} | ({} if everybody else {"optional": True})
        variables.append({"name": name, "valueFrom": {"secretKeyRef": reference}})
        for owner, value in values.items():
            data.setdefault(pattern.format(user=owner.user, agent=owner.agent), {})[name] = value
    return variables, data
