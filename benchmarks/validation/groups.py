"""Whether comparisons of groups hold: false effects, coverage, and agreement between seeds."""

import time
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import cmr
from benchmarks.validation.experiments import peers
from benchmarks.validation.page import Section
from cmr.fitting import make_loss
from cmr.studies import Population, fit_each
from cmr.studies.population import simulate_each

SUBJECTS = 20
SHORT_RUN = 320
"""Draws for each of the many studies of false effects. Studies of coverage have twice as many."""

ONE_CORE = {"threads": 1, "progress": False}
SENSITIVITY = 4
RIDGE = ["learning_rate", "primacy_scale", "shared_support", "item_support", "choice_sensitivity"]

STRONG = 0.5
"""The least size of a strong correlation."""

# A typical subject's value, the SD of its logit, and its loadings on two shared factors.
# These are roughly those of PEERS.
PEOPLE = {
    "encoding_drift_rate": (0.78, 0.45, 0, 0.15),
    "recall_drift_rate": (0.85, 0.5, 0.25, 0),
    "learning_rate": (0.3, 0.8, 0.95, 0),
    "primacy_scale": (4, 0.5, -0.95, 0),
    "primacy_decay": (1.4, 0.7, -0.8, -0.1),
    "start_drift_rate": (0.2, 1, 0.25, 0.15),
    "shared_support": (0.36, 0.2, -0.7, 0),
    "item_support": (0.5, 0.8, -0.95, 0),
    "stop_log_odds": (-2.6, 0.3, -0.4, -0.75),
    "stop_output_slope": (5, 0.45, 0.1, 0.9),
}


_peers = cache(peers)


def _in_groups(count, rng):
    """So many PEERS subjects, in two arbitrary groups of one size."""
    chosen = rng.choice(_peers().lists.subjects[0], count, replace=False)
    data = _peers().select(subject=chosen.tolist())
    return data.replace(fields={"group": np.where(np.isin(data.subject, chosen[::2]), "a", "b")})


def _pooled(data, between="group", **options):
    return fit_each(cmr.LuceCMR(), data, pooling="partial", between=between, **ONE_CORE, **options)


def _short_run(data, between, seed, count):
    """For each kind of quantity, a table of draws by parameters."""
    posterior = _pooled(data, between, seed=seed, max_draws=count).distribution.posterior
    draws = posterior.draws
    found = dict(zip(["differences", "slopes"], np.moveaxis(draws.effect, -1, 0), strict=False))
    found = {name: (each, posterior.names) for name, each in found.items()}
    found |= {"means": (draws.mean, posterior.names), "SDs": (draws.sd, posterior.names)}
    found["correlations"] = draws.correlation, [", ".join(pair) for pair in posterior.pairs]
    found["common"] = draws.common, posterior.common_names
    return {kind: pd.DataFrame(np.vstack(x), columns=names) for kind, (x, names) in found.items()}


def _contrasts(data, names, seed):
    """The contrast of group b with group a, in a default fit that lets these parameters differ."""
    levels = {f"{name}[group=b]": name for name in names}
    result = cmr.fit(cmr.LuceCMR(), data, seed=seed, free=["default", *levels], **ONE_CORE)
    return {name: result.contrast(level, name) for level, name in levels.items()}


def _shares(rows, title):
    """From (quantity, parameter, is true), a line for each quantity."""
    table = pd.DataFrame(rows, columns=["quantity", "parameter", "found"]).astype({"found": float})
    lines = []
    for quantity, own in table.groupby("quantity", sort=False):
        found, on_ridge = own["found"], own["parameter"].str.split(", ").map(set(RIDGE).issuperset)
        shares = {title: found, "On the ridge": found[on_ridge], "Off it": found[~on_ridge]}
        lines.append(
            {"Quantity": quantity, "Cases": found.count()}
            | {name: f"{each.mean():.1%}" if each.count() else "" for name, each in shares.items()}
        )
    return pd.DataFrame(lines)


def false_effects_by_pooling(studies=40):
    """The share of effects whose 95% interval leaves out 0, for PEERS in arbitrary groups."""
    rows = []
    for seed in range(studies):
        data = _in_groups(SUBJECTS, np.random.default_rng(seed))
        for name, draws in _short_run(data, "group", seed, SHORT_RUN)["differences"].items():
            rows.append(("differences", name, draws.quantile([0.025, 0.975]).prod() > 0))
    return _shares(rows, "Significant")


def false_effects_by_contrast(studies=40):
    """The same for contrasts. Each fit lets the stop rule and three random parameters differ."""
    rows = []
    for seed in range(studies):
        data = _in_groups(SUBJECTS, rng := np.random.default_rng(seed))
        names = [*rng.choice(list(PEOPLE)[:-2], 3, replace=False), "stop_log_odds"]
        for name, found in _contrasts(data, names, seed).items():
            rows.append(("differences", name, found.p < 0.05))
    return _shares(rows, "Significant")


def _simulated(rng):
    """An experiment on correlated parameters with effects of group and age, and its true values.

    Each difference between the groups is drawn with an SD of the subjects' own. The slope for one
    SD of age is half as large.
    """
    subject, group = np.arange(SUBJECTS).repeat(28), np.arange(SUBJECTS) % 2
    age = rng.normal(size=SUBJECTS)
    lists = cmr.StudyLists(
        16, subject=subject, fields={"group": group[subject], "age": age[subject]}
    )
    model = cmr.LuceCMR(choice_sensitivity=SENSITIVITY, stopping="logistic")
    space = make_loss(model, model.simulate(lists, seed=0), free=list(PEOPLE)).space
    typical, sd, *loadings = np.transpose(list(PEOPLE.values()))
    difference, slope = rng.normal(0, [sd, sd / 2])
    normals = rng.normal(size=(5000, SUBJECTS, len(sd) + 2))
    unique = np.sqrt(1 - np.square(loadings).sum(axis=0))
    own = sd * (normals[..., :2] @ loadings + unique * normals[..., 2:])

    def logits(group, age):
        """(samples, subjects, parameters)"""
        moved = np.multiply.outer(group - 0.5, difference) + np.multiply.outer(age, slope)
        return logit(space.to_unit(typical)) + moved + own

    def values(group, age):
        return space.from_unit(expit(logits(group, age)))

    truths = {
        "means": values(group, age).mean(axis=(0, 1)),
        "SDs": values(group, age).std(axis=(0, 1)),
        "differences": (values(1, age) - values(0, age)).mean(axis=(0, 1)),
        "slopes": (values(group, age + 0.01) - values(group, age - 0.01)).mean(axis=(0, 1)) / 0.02,
    }
    models = [space.model_at(each) for each in values(group, age)[0]]
    data = simulate_each(models, subject, lists, 1, int(rng.integers(2**32)), 1)
    truths = {kind: dict(zip(PEOPLE, each, strict=True)) for kind, each in truths.items()}
    matrix = pd.DataFrame(np.vstack(logits(group, age)), columns=list(PEOPLE)).corr()
    truths["correlations"] = {", ".join(pair): r for pair, r in matrix.stack().items()}
    return data, truths | {"common": {"choice_sensitivity": SENSITIVITY}}


def coverage_by_pooling(studies=40):
    """The share of 90% intervals that hold the truth, for simulated subjects with real effects."""
    rows = []
    for seed in range(studies):
        data, truths = _simulated(np.random.default_rng(seed))
        for quantity, table in _short_run(data, ["group", "age"], seed, 2 * SHORT_RUN).items():
            for name, draws in table.items():
                truth, (low, high) = truths[quantity][name], draws.quantile([0.05, 0.95])
                is_strong = quantity == "correlations" and abs(truth) > STRONG
                kind = "strong correlations" if is_strong else quantity
                rows.append((kind, name, low <= truth <= high, draws.std(), draws.mean() - truth))
    table = pd.DataFrame(rows, columns=["quantity", "parameter", "found", "se", "miss"])
    squares = (table.set_index(["quantity", "parameter"])[["se", "miss"]] ** 2).groupby(
        level=[0, 1]
    )
    ratios = (squares.sum()["se"] / squares.sum()["miss"]).pow(0.5).groupby(level=0).median()
    shares = _shares(table.iloc[:, :3], "Coverage")
    return shares.assign(**{"Error / miss": shares["Quantity"].map(ratios).map("{:.2f}".format)})


def coverage_by_contrast(studies=40):
    """The same for contrasts, whose truth is taken as the difference between the groups' means."""
    spread = {"encoding_drift_rate": 0.07, "recall_drift_rate": 0.06, "stop_log_odds": 0.5}
    changes = {"encoding_drift_rate": -0.1, "recall_drift_rate": -0.08, "stop_log_odds": 0.5}
    first, rows = cmr.LuceCMR(stopping="logistic"), []
    second = first.replace(**{name: first.value(name) + changes[name] for name in changes})
    for seed in range(studies):
        parts = []
        for index, model in enumerate([first, second]):
            subject = np.arange(index, SUBJECTS, 2).repeat(28)
            lists = cmr.StudyLists(
                16, subject=subject, fields={"group": ["ab"[index]] * len(subject)}
            )
            parts.append(Population(model, spread).simulate(lists, seed=2 * seed + index))
        for name, found in _contrasts(cmr.concat(parts), changes, seed).items():
            low, high = found.interval
            rows.append(("differences", name, low <= changes[name] <= high))
    return _shares(rows, "Coverage").assign(**{"Error / miss": ""})


def default_runs(count, seeds):
    """The cost of default runs on the first PEERS subjects, and how far their seeds disagree."""
    data = _peers()[: 28 * count]
    data = data.replace(fields={"group": data.lists.subjects[1] % 2})
    runs, seconds, draws, withheld = [], [], [], 0
    for seed in range(seeds):
        began = time.process_time()
        pooled = _pooled(data, seed=seed)
        draws.append(pooled.outcome.settings["draws"])
        withheld += len(pooled.distribution.posterior.withheld)
        seconds.append(time.process_time() - began)
        means = pooled.summary()[["mean", "mean_se", "mean_ess"]]
        runs.append(np.vstack([means, pooled.effects()[["estimate", "se", "ess"]]]))
    estimates, errors, ess = np.transpose(runs, (2, 0, 1))
    move = (np.ptp(estimates, axis=0) / errors.mean(axis=0)).max()
    change = (np.ptp(errors, axis=0) / errors.min(axis=0)).max()
    line = {
        "Seeds": seeds,
        "CPU seconds": ", ".join(f"{each:.0f}" for each in seconds),
        "Draws": ", ".join(map(str, draws)),
        "Least ESS": f"{ess.min():.0f}",
        "Withheld": withheld,
        "Largest move": f"{move:.2f}" * (seeds > 1),
        "Largest change of error": f"{change:.0%}" * (seeds > 1),
    }
    return pd.DataFrame([line])


SECTIONS = [
    Section(
        "False effects between groups",
        f"""
        {SUBJECTS} PEERS subjects are drawn and put in two arbitrary groups, 40 times. An effect is
        significant if its 95% interval leaves out 0, which should happen 5% of the time. The ridge
        is `learning_rate`, `primacy_scale` and both supports. Pooling stops at {SHORT_RUN} draws,
        and every interval is counted, even one that has not yet converged. Each fit for contrasts
        lets `stop_log_odds` and three randomly chosen parameters differ between the groups.
        """,
        "Route",
        {"Partial pooling": false_effects_by_pooling, "Contrasts": false_effects_by_contrast},
    ),
    Section(
        "Coverage of real effects",
        f"""
        The share of 90% intervals that hold the truth, with {SUBJECTS} simulated subjects who each
        recall 28 lists of 16. For pooling there are 40 experiments of {2 * SHORT_RUN} draws, and
        every interval is counted. Ten correlated parameters vary about as in PEERS, and each
        depends on group and age. `choice_sensitivity` is common to all subjects. *Error / miss* is
        the root mean square of the posterior SDs over that of the estimates' distances from the
        truth, for the median parameter; above 1, intervals are wider than they need be. A
        correlation is on the ridge if both of its parameters are. Those whose true size is over
        {STRONG} are counted apart, as strong.

        For contrasts there are 40 experiments, in which both drift rates and `stop_log_odds` vary
        and differ between the groups. The truth is the difference between the groups' means.
        """,
        "Route",
        {
            "Partial pooling": coverage_by_pooling,
            "Contrasts": coverage_by_contrast,
        },
    ),
    Section(
        "Seeds and cost of partial pooling",
        """
        These are default runs of `LuceCMR` on the first PEERS subjects in two groups, on one
        thread. The *move* of a mean or an effect is the range of its estimates over the seeds, in
        standard errors. Its *change of error* is the range of its standard errors, divided by the
        smallest.
        """,
        "Subjects",
        {"30": partial(default_runs, 30, 3), "126": partial(default_runs, 126, 1)},
    ),
]
