"""Set up Tempocast in .venv, with nothing but Python, and run it.

python run.py serve        or any other `tempocast` command
python run.py test [...]   the tests; further arguments go to pytest
"""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CPU_WHEELS = "https://download.pytorch.org/whl/cpu"


def pip_install(*arguments: str) -> None:
    # Its output goes to stderr, since a command's own stdout may be a CSV.
    if subprocess.run([PYTHON, "-m", "pip", "install", *arguments], stdout=sys.stderr).returncode:
        sys.exit("The installation failed: see pip's message above.")


def install(extras: str) -> None:
    """Install once for each state of pyproject.toml."""
    project = (ROOT / "pyproject.toml").read_text()
    receipt = ENVIRONMENT / f"installed{extras}.toml"
    if receipt.exists() and receipt.read_text() == project:
        return
    if not PYTHON.with_name("pip.exe" if os.name == "nt" else "pip").exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    if sys.platform == "linux" and not shutil.which("nvidia-smi"):
        # On Linux, PyPI's torch brings gigabytes of CUDA.
        torch = next(each for each in tomllib.loads(project)["project"]["dependencies"] if each.startswith("torch"))
        pip_install("--no-deps", "--retries", "2", "--index-url", CPU_WHEELS, torch)
    pip_install("--editable", f"{ROOT}{extras}")
    receipt.write_text(project)


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["test"]:
        install("[dev]")
        os.chdir(ROOT)
        command = [str(PYTHON), "-m", "pytest", *arguments[1:]]
    else:
        install("")
        command = [str(PYTHON.with_name("tempocast")), *(arguments or ["--help"])]
    if os.name == "nt":  # there, exec returns to the shell at once
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
