import os
import subprocess
import sys
from pathlib import Path

import pytest

import cmr
from cmr._kernels import AVAILABLE

KERNEL_TESTS = [
    "tests/models/test_accumulator.py",
    "tests/models/test_luce.py",
    "tests/models/test_network.py",
    "tests/models/test_random.py",
    "tests/models/test_repeats.py",
    "tests/fitting/test_losses.py",
    "tests/analysis/test_by_hand.py",
]


def python(instruction_set, *arguments):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"CMR_INSTRUCTION_SET": instruction_set},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("name", [name for name in AVAILABLE if name != cmr.instruction_set])
def test_the_kernel_tests_pass_on_the_other_builds(name):
    loaded = python(name, "-c", "import cmr._accumulator as kernel; print(kernel.__file__)")
    assert Path(loaded.stdout.strip()).parent.name == name
    tests = python(name, "-m", "pytest", "-q", "-p", "no:cacheprovider", *KERNEL_TESTS)
    assert tests.returncode == 0, tests.stdout


def test_an_unknown_instruction_set_is_refused():
    assert "CMR_INSTRUCTION_SET is 'neon9'" in python("neon9", "-c", "import cmr").stderr
