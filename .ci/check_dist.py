"""Check that an sdist and a Linux wheel hold what the checkout does, and nothing else.

Usage, from the checkout's root: python .ci/check_dist.py SDIST WHEEL
"""

import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

CYTHON = (".pyx", ".pxd", ".pxi")


def package_sources() -> set[str]:
    return {
        path.as_posix()
        for path in Path("cmr").rglob("*")
        if path.is_file() and path.suffix not in (".so", ".pyc")
    }


def differences(archive: str, found: set[str], expected: set[str]) -> list[str]:
    missing = [f"{archive} lacks {name}" for name in sorted(expected - found)]
    return missing + [f"{archive} should not hold {name}" for name in sorted(found - expected)]


def sdist_faults(path: str) -> list[str]:
    with tarfile.open(path) as sdist:
        names = {member.name.partition("/")[2] for member in sdist if member.isfile()}
    found = {name for name in names if name.startswith(("cmr/", "build/"))}
    return differences("the sdist", found, package_sources())


def wheel_faults(path: str) -> list[str]:
    suffix = sysconfig.get_config_var("EXT_SUFFIX")
    sets = ["baseline", "avx2", "avx512"] if "x86_64" in Path(path).name else ["baseline"]
    kernels = {name[len("cmr/") : -len(".pyx")] for name in package_sources() if ".pyx" in name}
    kernels.remove("_kernels/_cpu")
    expected = {name for name in package_sources() if not name.endswith(CYTHON)}
    expected |= {f"cmr/_builds/{name}/{kernel}{suffix}" for name in sets for kernel in kernels}
    expected |= {f"cmr/_kernels/_cpu{suffix}", "cmr/py.typed"}
    expected |= {f"cmr/{name}.pyi" for name in kernels}
    with zipfile.ZipFile(path) as wheel:
        found = {name for name in wheel.namelist() if not name.endswith("/")}
        found -= {name for name in found if ".dist-info/" in name}
        checked = [name for name in sorted(found) if b"__asan_" in wheel.read(name)]
    return differences("the wheel", found, expected) + [f"{name} is checked" for name in checked]


if __name__ == "__main__":
    sdist, wheel = sys.argv[1:]
    sys.exit("\n".join(sdist_faults(sdist) + wheel_faults(wheel)) or 0)
