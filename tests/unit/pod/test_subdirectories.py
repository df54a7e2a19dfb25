import pytest

from tests.support.objects import DATA, pod
from tests.support.world import template
from userruntime.pod.config import read_config
from userruntime.pod.observed import read_host_mounts
from userruntime.pod.subdirectories import needed_subdirectories

OWN = f"{DATA}/uploads/7"


@pytest.mark.parametrize(
    ("container", "expected"),
    [
        ({"workingDir": OWN}, []),
        ({"workingDir": f"{OWN}//a/./b/"}, ["a/b"]),
        ({"workingDir": f"{OWN}/../8/a"}, []),
        ({"workingDir": f"{DATA}/share/a"}, []),
        ({"volumeMounts": [{"name": "c", "mountPath": f"{OWN}/a/b"}]}, ["a/b"]),
        ({"volumeMounts": [{"name": "c", "mountPath": f"{OWN}/a/b", "subPath": "f"}]}, ["a"]),
        (
            {"workingDir": f"{OWN}/a/b", "volumeMounts": [{"name": "c", "mountPath": f"{OWN}/a"}]},
            ["a"],
        ),
        (
            {
                "workingDir": "/w/b",
                "volumeMounts": [{"name": "uploads", "mountPath": "/w", "subPath": "x/y"}],
            },
            ["x", "x/y/b"],
        ),
    ],
)
def test_only_what_lies_directly_in_a_writable_mount_is_needed(container, expected):
    body = pod({"template": template(**container)})
    needed = needed_subdirectories(body["spec"], read_host_mounts(body, read_config(body)))
    assert ["/".join(directory.names) for directory in needed] == expected
