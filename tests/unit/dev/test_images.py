import pytest

from dev.images.product import copy_inputs, fingerprint

INPUTS = ["Dockerfile", "constraints.txt", "pyproject.toml", "operator/userruntime/module.py"]
OTHERS = ["README.md", "tests/test_it.py", "operator/userruntime/__pycache__/module.pyc"]


@pytest.mark.parametrize("edited", INPUTS + OTHERS)
def test_only_an_edit_to_an_input_rebuilds_the_image(tmp_path, edited):
    repository = tmp_path / "repository"
    for name in INPUTS + OTHERS:
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text("before")

    def fingerprint_as(name):
        (tmp_path / name).mkdir()
        copy_inputs(repository, tmp_path / name)
        return fingerprint(tmp_path / name)

    before = fingerprint_as("before")
    (repository / edited).write_text("after")
    assert (fingerprint_as("after") != before) == (edited in INPUTS)
