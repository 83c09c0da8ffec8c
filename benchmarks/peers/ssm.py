"""ssm-simulators' leaky competing accumulator."""

from importlib.metadata import version
from typing import Any

import cssm
import numpy as np

from benchmarks import timing


def lca(
    support: list[float], parameters: dict[str, Any], count: int, min_time: float
) -> dict[str, Any]:
    """Its compiled function, called directly, with time in units of the time constant."""
    h = parameters["dt"] / parameters["time_constant"]

    def row(value: Any, size: int = len(support)) -> Any:
        return np.full((1, size), value, dtype=np.float32)

    def call() -> Any:
        return cssm.lca(
            v=row(support),
            z=row(0),
            g=row(parameters["leak"], 1),
            b=row(parameters["inhibition"], 1),
            t=row(0, 1),
            s=row(parameters["noise"]),
            deadline=row(1e9, 1)[0],
            delta_t=h,
            max_t=h * parameters["max_steps"],
            n_samples=count,
            boundary_fun=lambda t: np.ones_like(t),
            random_state=0,
            return_option="minimal",
        )

    return {
        "seconds": timing.best_seconds(call, min_time),
        "unit_steps": int(np.rint(call()["rts"] / h).astype(np.int64).sum()) * len(support),
        "note": f"version {version('ssm-simulators')}",
    }
