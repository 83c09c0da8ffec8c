"""Describe the machine, and print rows as a table."""

import contextlib
import datetime
import os
import platform
import re
from importlib import metadata
from pathlib import Path

import cmr
from benchmarks import inputs, timing
from benchmarks.case import Figures
from cmr._threads import thread_count

_PACKAGES = ("numpy", "scipy", "pandas", "cma", "psifr", "cymr")
_LABELS = {
    "seconds": "time",
    "lists_per_second": "lists/s",
    "draw_ratio": "ratio",
    "unit_step_ns": "ns/step",
    "draw_ns": "draw ns",
}
"""The figures that have a column. `_PHRASES` has those that follow the columns."""
_PHRASES = {
    "megabytes": "peak {} MB",
    "growth_megabytes": "{} MB more than {against}",
    "speedup": "{}× the speed of {against}",
    "loss": "loss {}",
    "worst_loss": "worst loss {}",
}


def machine() -> Figures:
    versions = {"python": platform.python_version(), "cmr": cmr.__version__}
    for name in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return {
        "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "processor": _processor(),
        "cores": thread_count(None),
        "load_average": round(os.getloadavg()[0], 2) if hasattr(os, "getloadavg") else None,
        "system": platform.platform(),
        "instruction_set": cmr.instruction_set,
        "instruction_sets": cmr._kernels.AVAILABLE,
        "draw_ns": round(timing.draw_ns(), 2),
        "polyn_lists": "generated" if inputs.real_polyn() is None else "real",
        "versions": versions,
    }


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text(encoding="utf-8") if info.exists() else ""
    found = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", text, re.MULTILINE))
    if "cpu family" not in found:
        return platform.processor() or platform.machine()
    return "{model name} (family {cpu family}, model {model})".format_map(found)


def heading(described: Figures, width: int) -> str:
    lines = [f"{key}: {value}" for key, value in described.items()]
    return "\n".join([*lines, "", _columns("row", list(_LABELS.values()), width)])


def line(row: Figures, width: int) -> str:
    for outcome in ("skipped", "failed"):
        if outcome in row:
            return f"{row['name']:{width}}  {outcome}: {row[outcome]}"
    figures = row["figures"]
    cells = [_value(name, figures[name]) if name in figures else "" for name in _LABELS]
    remarks = [_verdict(target) for target in row["targets"]]
    for name, phrase in _PHRASES.items():
        if name in figures:
            remarks.append(phrase.format(_value(name, figures[name]), against=row["against"]))
    remarks += [figures["note"]] if "note" in figures else []
    return f"{_columns(row['name'], cells, width)}  {'; '.join(remarks)}".rstrip()


def summary(rows: list[Figures]) -> str:
    verdicts = [(row["name"], each["met"]) for row in rows for each in row.get("targets", ())]
    lines = [f"{sum(met for _, met in verdicts)} of {len(verdicts)} targets met."]
    groups = {"Missed": list(dict.fromkeys(name for name, met in verdicts if not met))}
    for outcome in ("skipped", "failed"):
        groups[outcome.title()] = [row["name"] for row in rows if outcome in row]
    lines += [f"{title}: {', '.join(names)}" for title, names in groups.items() if names]
    return "\n".join(lines)


def _columns(name: str, cells: list[str], width: int) -> str:
    return f"{name:{width}}" + "".join(f"{cell:>11}" for cell in cells)


def _verdict(target: Figures) -> str:
    name = target["figure"]
    bound = _value(name, target["scaled"])
    if target["scaled"] != target["stated"]:
        bound += f" ({_value(name, target['stated'])} unscaled)"
    label = _LABELS.get(name, name.replace("_", " "))
    sign = ">=" if target["at_least"] else "<="
    return f"{'met' if target['met'] else 'MISSED'}: {label} {sign} {bound}"


def _value(figure: str, value: float) -> str:
    unit = ""
    if figure == "seconds":
        value, unit = (value, " s") if value >= 1 else (value * 1e3, " ms")
    rounded = float(f"{value:.3g}")
    return (f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}") + unit
