"""Choose which build of the kernels this process imports."""

import os
from pathlib import Path

from cmr._cpu import supported

BUILDS = Path(__file__).with_name("_builds")
AVAILABLE = tuple(name for name in supported() if (BUILDS / name).is_dir())
ACTIVE = os.environ.get("CMR_INSTRUCTION_SET") or AVAILABLE[0]

if ACTIVE not in AVAILABLE:
    raise ImportError(
        f"CMR_INSTRUCTION_SET is {ACTIVE!r}, which this processor and build do not offer; "
        f"unset it or choose from {', '.join(AVAILABLE)}"
    )
