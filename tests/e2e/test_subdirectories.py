"""What a pod needs beneath a writable mount is the user's, whatever they do to it."""

from tests.support.waiting import eventually
from tests.support.world import template


def test_a_working_directory_and_a_mount_point_beneath_the_users_mount(world):
    token = {"name": "token", "projected": {"sources": []}}
    settings = {"name": "token", "mountPath": "/home/me/.config/tool"}
    world.profile(
        mounts=[world.own_mount("uploads", mountPath="/home/me")],
        template=template(
            {"volumes": [token]}, workingDir="/home/me/work/project", volumeMounts=[settings]
        ),
    )
    name, uid = world.start()
    usable = "touch f ../f /home/me/.config/f"
    world.exec(name, usable)

    # The agent may make the directory again at any moment.
    swap = "until rm -rf work; {}; do :; done".format
    to_link = f"mv work old; {swap('ln -sT /nowhere work')}"
    for damage in ("rm -r work", swap("echo mine >work"), to_link):
        world.exec(name, f"cd /home/me; {damage}")
        eventually(lambda: world.exec(name, usable))
    assert world.exec(name, "cd /home/me; cat work.moved-* 2>&- || :").stdout == "mine\n"

    world.exec(name, f"cd /home/me; mv .config moved; touch .config; {swap('ln -sT old work')}")
    world.annotate(name, "restart-at", "1")
    world.ready(name, other_than=uid)
    assert world.exec(name, f"{usable}; pwd -P").stdout == "/home/me/old/project\n"
