"""Build lexigraft for another kind of machine, and run its tests there under an emulator. tox runs this.

It needs Linux on x86-64, and micromamba, which fetches the other machine's Python from conda-forge. What is left in the
folder makes the next run quick.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VERSION = "{}.{}".format(*sys.version_info)

# Every library that is written in Rust, such as `tokenizers`, asks Windows for this function, which Wine 8 lacks.
PROCESS_PRNG = """
extern "C" unsigned char SystemFunction036(void* data, unsigned long size);  // RtlGenRandom
extern "C" __declspec(dllexport) int ProcessPrng(void* data, unsigned long long size) {
  return SystemFunction036(data, size);
}
"""


def run(*command: str | Path, **variables: str) -> None:
    if status := subprocess.run(command, cwd=ROOT, env=os.environ | variables, check=False).returncode:
        sys.exit(status)


def need(programs: dict[str, str]) -> None:
    """Install the Debian package of each program that is missing."""
    if missing := [package for program, package in programs.items() if not shutil.which(program)]:
        if os.geteuid() != 0 or not shutil.which("apt-get"):
            sys.exit(f"install these Debian packages, or their like, first: {' '.join(missing)}")
        run("apt-get", "update", "-qq")
        run("apt-get", "install", "-y", "-qq", *missing, DEBIAN_FRONTEND="noninteractive")


def write_program(path: Path, command: str) -> Path:
    path.write_text(f'#!/bin/sh\nexec {command} "$@"\n', "utf-8")
    path.chmod(0o755)
    return path


def fetch_python(folder: Path, platform: str) -> Path:
    if not (prefix := folder / "python").exists():
        if not shutil.which("micromamba"):
            sys.exit("install micromamba first")
        options = ["--yes", "--quiet", "--no-rc", "--channel", "conda-forge", "--platform", platform]
        run("micromamba", "create", *options, "--prefix", prefix, f"python={VERSION}", CONDA_OVERRIDE_OSX="11.0")
    return prefix


def install_dependencies(site: Path, platform: str) -> None:
    options = ["--quiet", "--only-binary", ":all:", "--python", sys.executable, "--python-platform", platform]
    run("uv", "pip", "install", *options, "--target", site, "-r", "pyproject.toml", "--group", "test")


def zig(folder: Path, target: str) -> dict[str, str | Path]:
    """CMake's settings for zig, which is Clang with libc++ and the headers of each system."""
    command = f"{shlex.quote(sys.executable)} -m ziglang"
    return {
        "CMAKE_CXX_COMPILER": write_program(folder / "c++", f"{command} c++ -target {target}"),
        "CMAKE_AR": write_program(folder / "ar", f"{command} ar"),
        "CMAKE_RANLIB": write_program(folder / "ranlib", f"{command} ranlib"),
        "CMAKE_LINK_DEPENDS_USE_LINKER": "OFF",
    }


def build(folder: Path, site: Path, **settings: str | Path) -> None:
    """Install lexigraft into `site`. The modules get a plain suffix, since this Python's would name this machine."""
    settings = {"LEXIGRAFT_WERROR": "ON", "SKBUILD_SOABI": "", "NB_SUFFIX": ".so"} | settings
    options = [f"-Ccmake.define.{name}={value}" for name, value in settings.items()]
    options += [f"-Cbuild-dir={folder / 'cmake'}", "-Cinstall.strip=false", "--no-build-isolation", "--no-deps"]
    run(sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", *options, "--target", site, ROOT)
    if not (site / f"lexigraft/_native{settings['NB_SUFFIX']}").exists():
        sys.exit("the kernels were not built")


def arm(folder: Path, tests: list[str]) -> None:
    need({"aarch64-linux-gnu-g++": "g++-aarch64-linux-gnu", "qemu-aarch64": "qemu-user"})
    prefix = fetch_python(folder, "linux-aarch64")
    install_dependencies(site := prefix / f"lib/python{VERSION}/site-packages", "aarch64-manylinux_2_28")
    build(
        folder,
        site,
        CMAKE_SYSTEM_NAME="Linux",
        CMAKE_CXX_COMPILER="aarch64-linux-gnu-g++",
        Python_INCLUDE_DIR=prefix / f"include/python{VERSION}",
    )
    # With -0 this program becomes sys.executable, so the processes that a test starts are emulated too.
    emulator = f'qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu -0 "$0" {shlex.quote(f"{prefix}/bin/python")}'
    run(write_program(prefix / "bin/emulated", emulator), "-m", "pytest", *tests)


def windows(folder: Path, tests: list[str]) -> None:
    need({"wine": "wine"})
    prefix = fetch_python(folder, "win-64")
    install_dependencies(site := prefix / "Lib/site-packages", "x86_64-pc-windows-msvc")
    build(
        folder,
        site,
        **zig(folder, "x86_64-windows-gnu"),
        CMAKE_SYSTEM_NAME="Windows",
        NB_SUFFIX=".pyd",
        Python_INCLUDE_DIR=prefix / "include",
        Python_LIBRARY=prefix / f"libs/python{VERSION.replace('.', '')}.lib",
    )
    (source := folder / "prng.cpp").write_text(PROCESS_PRNG, "utf-8")
    run(folder / "c++", "-shared", "-O1", source, "-ladvapi32", "-o", prefix / "bcryptprimitives.dll")
    wine = {"WINEPREFIX": str(folder / "wine"), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml="}
    wine["HF_HUB_ETAG_TIMEOUT"] = "10"  # the default; a very long one overflows the timeout of a socket on Windows
    wine["HF_HUB_DISABLE_SYMLINKS"] = "1"  # Wine reports that it has made a link, and makes none
    # Under Wine, Python cannot start with its output in a file, so it gets a pipe.
    command = shlex.join(["wine", str(prefix / "python.exe"), "-m", "pytest", *tests])
    run("bash", "-o", "pipefail", "-c", f"{command} </dev/null 2>&1 | cat", **wine)


def macos(folder: Path, tests: list[str]) -> None:
    """Nothing emulates macOS, and zig's linker does not take the options of Apple's, so this only compiles."""
    settings = zig(folder, "aarch64-macos.11.0") | {
        "CMAKE_SYSTEM_NAME": "Darwin",
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_LINKER_LAUNCHER": "/bin/true",
        "CMAKE_INSTALL_NAME_TOOL": "/bin/true",
        "LEXIGRAFT_WERROR": "ON",
        "Python_EXECUTABLE": sys.executable,
        "Python_INCLUDE_DIR": fetch_python(folder, "osx-arm64") / f"include/python{VERSION}",
    }
    run("cmake", "-G", "Ninja", "-B", folder / "cmake", *(f"-D{name}={value}" for name, value in settings.items()))
    run("cmake", "--build", folder / "cmake", "--target", "lexigraft", "all")  # the first fails if there are no kernels


if __name__ == "__main__":
    machines = {machine.__name__: machine for machine in (arm, windows, macos)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("machine", choices=machines)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tests", nargs=argparse.REMAINDER, help="pytest's arguments")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    machines[given.machine](given.folder.resolve(), given.tests)
