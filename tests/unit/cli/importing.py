"""What the tests of `import docker` share."""

from dev.record_docker import FIXTURES
from tests.support.plugin import Plugin
from userruntime.api.settings import Settings
from userruntime.cli.docker.command_line import read_command_line
from userruntime.cli.docker.import_docker import Choices, convert

plugin = Plugin()
IMPORT = ("import", "docker", "--node=node-1")


def parsed(*words, environment=None):
    return read_command_line(words, environment or {}, lambda name: (FIXTURES / name).read_text())


def imported(*containers, **choices):
    choices = Choices(profile="p", node="node-1", **choices)
    return convert(containers, choices, Settings(), "userruntime")


def of_user(user, *more, command=()):
    own = f"/opt/mao-data/u/{user}"
    return parsed(f"--name=c-{user}", "-v", f"{own}:{own}", *more, "image", *command)


def specs(objects, kind):
    return {obj["metadata"]["name"]: obj["spec"] for obj in objects if obj["kind"] == kind}


def pod_spec(objects):
    return objects[0]["spec"]["template"]["spec"]


def main_container(objects):
    return pod_spec(objects)["containers"][0]


def refused(result):
    return [line.split(": ")[1] for line in result.notes if line.startswith("refused: ")]


def remarks(result):
    return "\n".join(result.notes)
