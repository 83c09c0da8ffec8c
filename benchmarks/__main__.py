"""Time cmr against its targets and its peers, print a table, and save it as JSON."""

import argparse
import json
import re
import shutil
import sys
from pathlib import Path

import cmr
from benchmarks import report
from benchmarks.case import Case, Figures, Unavailable, compare, settings
from benchmarks.cases import CASES


def main(argv: list[str] | None = None) -> int:
    cases, options = _parse(argv)
    if options.list:
        print("\n".join(case.name for case in cases))
        return 0
    options.out.parent.mkdir(parents=True, exist_ok=True)
    machine, width = report.machine(), max(len(case.name) for case in cases)
    print(report.heading(machine, width))
    rows: dict[str, Figures] = {}
    for case in cases:
        rows[case.name] = _row(case, rows)
        print(report.line(rows[case.name], width), flush=True)
        # Saved after every row, so that an interrupted run keeps what it measured.
        with cmr.io.atomic_write(options.out, overwrite=True) as draft:
            record = {"machine": machine, "min_time": options.min_time, "rows": [*rows.values()]}
            draft.write_text(json.dumps(record, indent=1), encoding="utf-8")
    print(f"\n{report.summary([*rows.values()])}\nSaved {options.out}")
    return int(any("failed" in row for row in rows.values()))


def _row(case: Case, earlier: dict[str, Figures]) -> Figures:
    try:
        figures = {"instruction_set": cmr.instruction_set} | case.run()
    except Unavailable as reason:
        return {"name": case.name, "skipped": str(reason)}
    except Exception as error:
        return {"name": case.name, "failed": f"{type(error).__name__}: {error}"}
    if case.against:
        figures |= compare(figures, earlier[case.against].get("figures", {}))
    targets = [verdict for target in case.targets if (verdict := target.judge(figures))]
    return {"name": case.name, "against": case.against, "figures": figures, "targets": targets}


def _with_references(chosen: list[Case]) -> list[Case]:
    """Each case, after the one that it is compared with."""
    ordered: dict[str, Case] = {}

    def add(case: Case) -> None:
        if case.against:
            add(CASES[case.against])
        ordered.setdefault(case.name, case)

    for case in chosen:
        add(case)
    return list(ordered.values())


def _parse(argv: list[str] | None) -> tuple[list[Case], argparse.Namespace]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", help="run only rows whose names match one of these regular expressions")
    add("--long", action="store_true", help="include the rows that take minutes")
    add("--list", action="store_true", help="print the rows' names and stop")
    add("--peer-python", metavar="PATH", help="an interpreter with jaxcmr and ssm-simulators")
    add("--generated", action="store_true", help="use generated lists in place of Polyn's")
    add("--min-time", type=float, default=settings.min_time, help="seconds to repeat a call for")
    add("--out", type=Path, default=Path(".benchmarks/results.json"), help="default: %(default)s")
    options = parser.parse_args(argv)

    try:
        pattern = re.compile("|".join(options.rows))
    except re.error as error:
        parser.error(f"{' '.join(options.rows)} is not a regular expression: {error}")
    chosen = [case for case in CASES.values() if pattern.search(case.name)]
    chosen = [case for case in chosen if options.long or not case.long]
    if not chosen:
        parser.error("no row matches; see --list --long, and add --long for the slowest rows")
    if options.peer_python:
        found = shutil.which(options.peer_python)
        if found is None:
            parser.error(f"--peer-python {options.peer_python} is not a program")
        settings.peer_python = str(Path(found).absolute())
    settings.min_time, settings.generated = options.min_time, options.generated
    return _with_references(chosen), options


if __name__ == "__main__":
    sys.exit(main())
