"""The report of a fit, one function a section."""

from collections.abc import Iterable

import numpy as np

from cmr.analysis import Curve, summarize
from cmr.data import RecallData
from cmr.fitting import FitResult
from cmr.fitting.assessment import Assessment, Scores, assess
from cmr.models import CMR
from cmr.report.data import origin_rows, page_title
from cmr.report.findings import WELL_COVERED, coverage, findings, verdict
from cmr.report.page import Block, Bullets, Gallery, Page, Section, Table, Text, Tiles
from cmr.report.parameters import (
    on_bounds,
    paper_forms,
    parameters_section,
    reference_name,
    value_rows,
)
from cmr.report.pictures import comparison_picture, progress_picture
from cmr.report.wording import counted, listed, number

_OPTIMIZERS = {"cma": "CMA-ES", "gp": "a Gaussian process", "de": "differential evolution"}


def fit_report(
    result: FitResult,
    train: RecallData,
    test: RecallData | Iterable[Curve] | None = None,
    threads: int | None = None,
) -> Page:
    """The report that `cmr fit` writes. Keep it with ``.save("report.html")``.

    Parameters
    ----------
    result : FitResult
        In its `context`, "data" names the data in the title, and "about" is shown below it.
    train : RecallData
        The lists that were fitted.
    test : RecallData or sequence of Curve, optional
        The other half of `RecallData.split`; or held-out curves from lists designed like `train`.
        Without it the report shows the fitted data, and says so.
    threads : int, optional

    Examples
    --------
    >>> import cmr
    >>> train, test = cmr.LuceCMR().simulate(cmr.StudyLists(10, n_lists=200)).split()
    >>> result = cmr.fit(cmr.LuceCMR(), train, free=["encoding_drift_rate"])
    >>> fit_report(result, train, test).sections[0].title
    'Summary'
    """
    return fit_page(assess(result, train, test, threads))


def fit_page(assessment: Assessment, extra: Iterable[Section] = ()) -> Page:
    """The report of an assessed fit, with any `extra` sections after its parameters."""
    result = assessment.result
    title = page_title(f"{type(result.model).__name__} fit", result.context)
    sections = [
        _summary(assessment),
        _curves(assessment),
        parameters_section(result, assessment.train.lists),
        *extra,
        _losses(assessment),
        _search(result),
        _endings(assessment),
        _record(assessment),
    ]
    return Page(title, _what_was_fitted(assessment), sections)


def fit_summary(assessment: Assessment) -> str:
    """The main results, as plain text for a terminal."""
    result, bound = assessment.result, on_bounds(assessment.result)
    parameters = [["Parameter", "Fitted", reference_name(result.model), ""]]
    forms = paper_forms(result.model)
    for name, *values in value_rows(result, assessment.train.lists):
        status = f"{bound[name]} bound" if name in bound else "" if name in result.free else "fixed"
        parameters.append([name, *values, status])
        if name in forms:
            parameters.append([f"  as {forms[name][0]}", *forms[name][1:], ""])
    tables = [parameters] + [
        [list(table.header), *([str(cell) for cell in row] for row in table.rows)]
        for table in _loss_tables(assessment)
    ]
    return "\n" + "\n\n".join([*map(_aligned, tables), "\n".join(assessment.notes)]).rstrip()


def _aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _what_was_fitted(assessment: Assessment) -> str:
    result, train, test = assessment.result, assessment.train, assessment.test
    aim = "maximum likelihood" if assessment.likelihoods else f"least {assessment.loss_name}"
    lists = counted(len(train), "list")
    subjects = len(train.lists.subjects[0])
    if train.recalls.any():
        source = f"{lists} from {subjects:,} subjects" if subjects > 1 else lists
    else:
        source = f"summary curves, simulated on {lists}"
    held_out = "" if test is None else f", and scored on {counted(len(test), 'held-out list')}"
    return f"{counted(len(result.free), 'free parameter')} fitted by {aim} to {source}{held_out}."


def _summary(assessment: Assessment) -> Section:
    scores = assessment.test_scores or assessment.train_scores
    where = "fitted" if assessment.test_scores is None else "held-out"
    tiles = [(number(scores.fit), f"{assessment.loss_name} on {where} data")]
    if assessment.likelihoods:
        *_, last = assessment.likelihoods.values()
        tiles.insert(
            0, (number(-last.score() / last.n_events, 4), f"{where} log-likelihood per event")
        )
    if scores.table_1 is not None:
        tiles.append((number(scores.table_1), "with the paper's Table 1 values"))
    if scores.sampling_noise is not None:
        tiles.append((number(scores.sampling_noise), "from sampling noise alone"))
    inside, total = np.sum([coverage(each) for each in assessment.comparisons], axis=0)
    if total:
        tiles.append((f"{inside} of {total}", "points within their 95% intervals"))
    found = findings(assessment.comparisons)
    about = assessment.result.context.get("about")
    return Section(
        "Summary",
        [
            *([Text(str(about), "callout")] if about else []),
            Tiles(tiles),
            Text(verdict(assessment)),
            Bullets([each.text for each in found if each.captured], "What the model captures"),
            Bullets([each.text for each in found if not each.captured], "Where it misses"),
        ],
    )


def _curves(assessment: Assessment) -> Section:
    pictures = [
        comparison_picture(each, "" if each.is_target or assessment.likelihoods else "(not fitted)")
        for each in assessment.comparisons
    ]
    data = (
        "The data are those that were fitted: no held-out data were scored."
        if assessment.test_scores is None
        else "The data are the held-out half, which the search never saw."
    )
    caption = (
        f"{data} Bands and bars are 95% confidence intervals between subjects, or between lists "
        "for a pooled measure or a single subject. The summary counts a curve as captured when "
        f"{WELL_COVERED:.0%} of the model's points lie within them."
    )
    return Section("Data and model", [Gallery(pictures), Text(caption, "aside")])


def _loss_tables(assessment: Assessment) -> list[Table]:
    halves: dict[str, Scores] = {"Fitted": assessment.train_scores}
    if assessment.test_scores is not None:
        halves["Held out"] = assessment.test_scores
    labels = {"fit": "This fit", "table_1": "Table 1", "sampling_noise": "Sampling noise alone"}
    rows = [
        [label, *(number(getattr(scores, key)) for scores in halves.values())]
        for key, label in labels.items()
        if any(getattr(scores, key) is not None for scores in halves.values())
    ]
    heading = assessment.loss_name.replace("mean", "Mean")
    tables = [Table(rows, [heading, *halves], numeric=(1, 2))]
    if assessment.likelihoods:
        each, result = list(assessment.likelihoods.values()), assessment.result
        blank = [number(None)] * (len(each) - 1)
        rows = [
            ["Log-likelihood", *(number(-one.score(), 6) for one in each)],
            ["Per recall or stop", *(number(-one.score() / one.n_events, 4) for one in each)],
            ["AIC", number(result.aic, 6), *blank],
            ["BIC", number(result.bic, 6), *blank],
            ["Recalls and stops scored", *(f"{one.n_events:,}" for one in each)],
            *(
                [f"{kind.capitalize()} skipped", *(f"{one.skipped[kind]:,}" for one in each)]
                for kind in each[0].skipped
            ),
        ]
        tables.insert(0, Table(rows, ["Likelihood", *list(halves)[: len(each)]], numeric=(1, 2)))
    return tables


def _losses(assessment: Assessment) -> Section:
    scores = assessment.test_scores or assessment.train_scores
    targets = [each.measure.label for each in assessment.comparisons if each.is_target]
    remarks = [
        f"The loss is over {listed(targets)}, simulated on noise that the search never saw."
        if targets
        else "The squared error is that of the main measures, which a likelihood does not aim at."
    ]
    if scores.sampling_noise is not None:
        remarks.append(
            "Sampling noise is half the loss between the two halves of the data: about what a "
            "perfect model would score. It comes from one split, so it is itself noisy."
        )
    remarks.append(
        "Table 1's values need similarities between words, so they cannot be run on these data."
        if scores.table_1 is None
        else "Table 1 is CMR with the values that Polyn, Norman and Kahana (2009) fitted to all "
        "of their own lists, so none of those lists is held out from it."
    )
    return Section("Losses", [*_loss_tables(assessment), Text(" ".join(remarks), "aside")])


def _search(result: FitResult) -> Section:
    search = result.search
    optimizer = _OPTIMIZERS.get(search["optimizer"], search["optimizer"])
    searches = f", as the best of {search['best_of']} searches" if search["best_of"] > 1 else ""
    text = (
        f"Found with {optimizer} from seed {search['seed']}{searches}, in "
        f"{counted(result.evaluations, 'evaluation')} of the loss and {result.seconds:.1f} s. "
        "If the curves are still falling at the right, a larger budget may do better."
    )
    return Section("Search", [progress_picture(result), Text(text, "aside")])


def _endings(assessment: Assessment) -> Section:
    model, lists = assessment.result.model, assessment.train.lists
    blocks: list[Block]
    if isinstance(model, CMR):
        period = " or ".join(f"{ms / 1000:g}" for ms in lists.distinct_periods if ms)
        causes = {
            "recall period": f"The recall period of {period} s ran out" if period else "",
            "step limit": f"No item won in {model.max_steps:,} steps of {model.dt:g} ms",
            "all recalled": "Every item was recalled",
        }
        rows = [
            [text, f"{assessment.endings.get(cause, 0):.1%}"]
            for cause, text in causes.items()
            if text
        ]
        stability = (
            f"The oscillation index, dt/τ·(κ + λ(n − 1)), is {model.oscillation(lists.width):.2f} "
            f"for {lists.width} items. Above 2, total activity swings from step to step and "
            "results depend strongly on dt."
        )
        blocks = [Table(rows, ["Cause", "Simulated lists"], numeric=(1,)), Text(stability)]
    else:
        blocks = [
            Text(
                "After k recalls the choice rule stops with probability "
                f"{number(model.value('stop_probability_scale'))}·exp("
                f"{number(model.value('stop_probability_growth'))}"
                "·k), or when no item is left. It has no clock, so a recall period plays no part."
            )
        ]
    return Section("What ended recall", blocks)


def _record(assessment: Assessment) -> Section:
    result = assessment.result
    halves = {"Fitted": assessment.train, "Held out": assessment.test}
    summaries = {
        name: summarize(half).rows()
        for name, half in halves.items()
        if half is not None and half.recalls.any()
    }
    blocks: list[Block] = [Bullets(assessment.notes)]
    if summaries:
        rows = [
            [row[0][0], *(text for _, text in row)] for row in zip(*summaries.values(), strict=True)
        ]
        blocks.append(Table(rows, ["Data", *summaries]))
    software = ", ".join(f"{name} {version}" for name, version in result.software.items())
    facts = [
        *origin_rows(result.context),
        ("Fitted under", str(result.model.fitted_under)),
        ("Data fingerprint", result.data["fingerprint"]),
        ("Software", software),
    ]
    return Section("Notes and record", [*blocks, Table(facts)])
