"""Install each dependency at the lowest version that pyproject.toml allows, to test that bound."""

import subprocess
import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8"))["project"]
lowest = [requirement.replace(">=", "==") for requirement in project["dependencies"]]
subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *lowest], check=True)
