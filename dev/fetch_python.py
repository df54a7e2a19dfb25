"""Makes .venv anew, for a machine whose own Python is newer than that of .python-version."""

from dev import tools
from dev.shell import REPOSITORY, run

if __name__ == "__main__":
    python = tools.conda(tools.python_spec()) / "bin/python"
    run(python, "-m", "venv", "--clear", REPOSITORY / ".venv")
