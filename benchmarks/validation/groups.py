"""Whether comparisons of groups hold: false effects, coverage, and agreement between seeds."""

import time
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import cmr
from cmr.fitting import make_loss
from cmr.studies import Population, fit_each
from cmr.studies.population import simulate_each

SUBJECTS = 20
SHORT_RUN = 640
"""Draws for each of the many studies. Their error can only add to the false effects."""

SENSITIVITY = 4
RIDGE = ["learning_rate", "primacy_scale", "shared_support", "item_support", "choice_sensitivity"]

# A typical subject's value, the SD of its logit, and how much of that is one shared factor.
# These are roughly those of PEERS.
PEOPLE = {
    "encoding_drift_rate": (0.78, 0.45, 0.2),
    "recall_drift_rate": (0.85, 0.5, 0),
    "learning_rate": (0.3, 0.8, 0.8),
    "primacy_scale": (4, 0.5, -0.8),
    "primacy_decay": (1.4, 0.7, -0.5),
    "start_drift_rate": (0.2, 1, 0.2),
    "shared_support": (0.36, 0.2, -0.6),
    "item_support": (0.5, 0.8, -0.8),
    "stop_log_odds": (-2.6, 0.3, -0.3),
    "stop_output_slope": (5, 0.45, 0),
}


@cache
def _peers():
    from psifr import fr

    return cmr.load(fr.sample_data("peers_notask"))


def _in_groups(count, rng):
    """So many PEERS subjects, in two arbitrary groups of one size."""
    chosen = rng.choice(_peers().lists.subjects[0], count, replace=False)
    data = _peers().select(subject=chosen.tolist())
    return data.replace(fields={"group": np.where(np.isin(data.subject, chosen[::2]), "a", "b")})


def _pooled(data, between="group", held=None, **options):
    model = cmr.LuceCMR().hold(**held or {})
    return fit_each(model, data, pooling="partial", between=between, **options)


def _contrasts(data, names, seed):
    """The contrast of group b with group a, in a default fit that lets these parameters differ."""
    levels = {f"{name}[group=b]": name for name in names}
    result = cmr.fit(cmr.LuceCMR(), data, seed=seed, free=["default", *levels])
    return {name: result.contrast(level, name) for level, name in levels.items()}


def _shares(rows, by, column):
    """The share of true cases, among those that were not withheld."""
    grouped = pd.DataFrame(rows).astype({column: float}).groupby(by, sort=False)[column]
    table = grouped.agg(["size", "count", "mean"]).reset_index()
    withheld = table["size"] - table["count"]
    return table[by].assign(cases=table["count"], withheld=withheld, **{column: table["mean"]})


def _kind(name):
    return "ridge" if name in RIDGE else "other"


def false_effects_by_pooling(studies=40):
    """The share of effects whose 95% interval leaves out 0, for PEERS in arbitrary groups."""
    rows = []
    for seed in range(studies):
        data = _in_groups(SUBJECTS, np.random.default_rng(seed))
        for row in _pooled(data, seed=seed, max_draws=SHORT_RUN).effects(0.95).itertuples():
            found = np.nan if np.isnan(row.low) else row.low * row.high > 0
            rows.append({"parameters": _kind(row.parameter), "significant": found})
    return _shares(rows, ["parameters"], "significant")


def false_effects_by_contrast(studies=40):
    """The same for contrasts. Each fit lets the stop rule and three random parameters differ."""
    rows = []
    for seed in range(studies):
        data = _in_groups(SUBJECTS, rng := np.random.default_rng(seed))
        names = [*rng.choice(list(PEOPLE)[:-2], 3, replace=False), "stop_log_odds"]
        for name, found in _contrasts(data, names, seed).items():
            rows.append({"parameters": _kind(name), "significant": found.p < 0.05})
    return _shares(rows, ["parameters"], "significant")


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
    space = make_loss(model, model.simulate(lists), free=list(PEOPLE)).space
    typical, sd, loading = np.transpose(list(PEOPLE.values()))
    difference, slope = rng.normal(0, [sd, sd / 2])
    normals = rng.normal(size=(5000, SUBJECTS, len(sd) + 1))
    own = sd * (loading * normals[..., :1] + np.sqrt(1 - loading**2) * normals[..., 1:])

    def values(group, age):
        """(samples, subjects, parameters)"""
        moved = np.multiply.outer(group - 0.5, difference) + np.multiply.outer(age, slope)
        return space.from_unit(expit(logit(space.to_unit(typical)) + moved + own))

    truths = {
        "means": values(group, age).mean(axis=(0, 1)),
        "SDs": values(group, age).std(axis=(0, 1)),
        "differences": (values(1, age) - values(0, age)).mean(axis=(0, 1)),
        "slopes": (values(group, age + 0.01) - values(group, age - 0.01)).mean(axis=(0, 1)) / 0.02,
    }
    models = [space.model_at(each) for each in values(group, age)[0]]
    data = simulate_each(models, subject, lists, 1, int(rng.integers(2**32)), None)
    return data, pd.DataFrame(truths, index=list(PEOPLE))


def coverage_by_pooling(studies=20, held=None):
    """The share of 90% intervals that hold the truth, for simulated subjects with real effects."""
    rows = []
    for seed in range(studies):
        data, truths = _simulated(np.random.default_rng(seed))
        pooled = _pooled(data, ["group", "age"], held, seed=seed, max_draws=SHORT_RUN)
        summary, effects = (t.set_index("parameter") for t in (pooled.summary(), pooled.effects()))
        intervals = {
            "differences": effects.loc[effects["term"] != "age", ["low", "high"]],
            "slopes": effects.loc[effects["term"] == "age", ["low", "high"]],
            "means": summary[["mean_low", "mean_high"]],
            "SDs": summary[["sd_low", "sd_high"]],
        }
        for quantity, table in intervals.items():
            for name, low, high in table.itertuples():
                covered = np.nan if np.isnan(low) else low <= truths.loc[name, quantity] <= high
                rows.append({"quantity": quantity, "parameters": _kind(name), "covered": covered})
    return _shares(rows, ["quantity", "parameters"], "covered")


def coverage_by_pooling_at_the_true_sensitivity(studies=20):
    """The same studies, with `choice_sensitivity` held at its true value and not a fitted one."""
    return coverage_by_pooling(studies, {"choice_sensitivity": SENSITIVITY})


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
            rows.append({"parameter": name, "covered": low <= changes[name] <= high})
    return _shares(rows, ["parameter"], "covered")


def _timed(count, seed):
    """A default run on the first PEERS subjects: its means and effects, and its cost."""
    data = _peers()[: 28 * count]
    data = data.replace(fields={"group": data.lists.subjects[1] % 2})
    began = time.process_time()
    pooled = _pooled(data, seed=seed)
    seconds, effects = time.process_time() - began, pooled.effects()
    means = pooled.summary()[["mean", "mean_se", "mean_ess"]].set_axis(
        ["estimate", "se", "ess"], axis=1
    )
    found = pd.concat([means, effects[means.columns]], ignore_index=True)
    cost = {"subjects": count, "seed": seed, "CPU seconds": seconds}
    return found, cost | {
        "draws": pooled.outcome.settings["draws"],
        "least ESS": found["ess"].min(),
    }


def seeds_and_cost(seeds=3):
    """Default runs on 30 subjects, and how far each lies from the others.

    "move" is the largest change in a mean or effect, in its errors, and "change of error" the
    largest change in an error, as a share of the smaller one.
    """
    tables, rows = zip(*(_timed(30, seed) for seed in range(seeds)), strict=True)
    estimates, errors = (np.array([each[name] for each in tables]) for name in ("estimate", "se"))
    moves = np.abs(estimates[:, None] - estimates) / errors.mean(axis=0)
    changes = np.exp(np.abs(np.log(errors[:, None] / errors))) - 1
    return pd.DataFrame(rows).assign(
        **{"move": moves.max(axis=(1, 2)), "change of error": changes.max(axis=(1, 2))}
    )


def cost_of_all_subjects():
    """A default run on all 126 subjects."""
    return pd.DataFrame([_timed(126, 0)[1]])
