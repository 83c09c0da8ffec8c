"""CMR2 in plain NumPy, with explicit context and matrices, straight from the equations."""

import itertools
import math

import numpy as np


def drifted(t, x, rate):
    u = direction(x)
    q = t @ u
    return (math.sqrt(max(0, 1 + rate**2 * (q**2 - 1))) - rate * q) * t + rate * u


def direction(x):
    return x / np.abs(x).max() / np.linalg.norm(x / np.abs(x).max()) if x.any() else x


def race(p, support, thresholds, time_left, draws):
    """(the competitors that crossed, steps, x) of one race on an iterable of draws."""
    h = p["dt"] / p["time_constant"]
    x, drive, steps = np.zeros(len(support)), np.maximum(support, 0), 0
    for _, z in zip(range(math.ceil(time_left / p["dt"]) - 1), draws, strict=False):
        change = drive - p["leak"] * x - p["inhibition"] * (x.sum() - x)
        x = np.maximum(0, x + change * h + p["noise"] * math.sqrt(h) * np.asarray(z))
        steps += 1
        if (x >= thresholds).any():
            break
    return np.flatnonzero(x >= thresholds), steps, x


class Session:
    """One network. `study` holds each list's rows of `similarity`. Set `p` to change values."""

    def __init__(self, p, study, similarity=None, sources=None):
        self.p = p
        self.words = np.unique(np.concatenate(study))
        n = len(self.words)
        self.units = np.eye(n + 1 + 2 * len(study))
        self.next_placeholder = n + 1
        self.t = self.units[n]
        self.m_fc = (1 - p["learning_rate"]) * self.units[:, :n]
        self.m_cf = np.zeros((n, len(self.units)))
        if similarity is not None:
            own = similarity[np.ix_(self.words, self.words)] - p["similarity_offset"]
            self.m_cf[:, :n] = p["semantic_scale"] * own
        np.fill_diagonal(self.m_cf, 1)
        self.m_cf *= 1 - p["support_learning_rate"]
        self.lists_studied = 0

        self.sources = [[0] * len(words) for words in study] if sources is None else sources
        labels = np.concatenate(self.sources)
        self.labels = np.array(sorted({*labels} - {p["neutral_source"]}))
        firsts = np.unique(np.concatenate(study), return_index=True)[1]
        self.e = 1.0 * (labels[firsts, None] == self.labels)
        self.b, self.c, self.g = 0 * self.e, 0 * self.e, np.zeros(len(self.labels))

    def drift_source(self, v):
        self.g = drifted(self.g, v + 0 * self.g, self.p["source_drift_rate"])

    def source_input_of(self, i):
        v = (1 - self.p["learning_rate"]) * self.e[i] + self.b[i]
        return direction(v if v.any() else self.e[i])

    def distract(self, rate):
        self.t = drifted(self.t, self.units[self.next_placeholder], rate)
        self.next_placeholder += 1

    def input_of(self, i):
        return self.m_fc[:, i] if self.m_fc[:, i].any() else self.units[i]

    def study(self, words, period, by_item=None):
        """Study a list and begin its recall period. `by_item` has each item's own values."""
        p = self.p
        if self.lists_studied:
            self.distract(p["interlist_drift_rate"])
            self.drift_source(0)
        self.present, self.list_support = list(words), np.zeros(len(self.words))
        for position, i in enumerate(np.searchsorted(self.words, words)):
            own = {**p, **(by_item[position] if by_item else {})}
            self.e[i] = self.labels == self.sources[self.lists_studied][position]
            t, g = self.t, self.g
            self.t = drifted(t, self.input_of(i), own["encoding_drift_rate"])
            self.drift_source(self.source_input_of(i))
            if p["learn_after_context_update"]:
                t, g = self.t, self.g
            phi = p["primacy_scale"] * math.exp(-p["primacy_decay"] * position) + 1
            phi *= own["encoding_strength"]
            self.m_fc[:, i] += p["learning_rate"] * t
            self.m_cf[i] += p["support_learning_rate"] * phi * t
            self.b[i] += p["learning_rate"] * g
            self.c[i] += own["source_learning_rate"] * phi * g
            self.list_support[i] += p["list_support"] * phi
        self.lists_studied += 1
        self.distract(p["retention_drift_rate"])
        if p["retention_drift_rate"]:
            self.drift_source(0)
        n, as_authors = len(words), p["authors_limits"]
        self.n_competitors = p["max_competitors"] or (4 * n if as_authors else 40)
        self.max_outputs = p["max_outputs"] or (n if as_authors else 2 * n + 10)
        self.period, self.clock, self.timed_out = period, p["start_delay"], False
        self.ticks, self.thresholds = 0, np.ones(len(self.words))
        self.outputs, self.times, self.rejected = [], [], []

    @property
    def support(self):
        return self.m_cf @ self.t + self.c @ self.g + self.list_support

    @property
    def competitors(self):
        return np.sort(np.argsort(self.support, kind="stable")[-self.n_competitors :])

    @property
    def is_over(self):
        return self.timed_out or self.clock >= self.period or len(self.outputs) == self.max_outputs

    def conclude(self, word, steps):
        """Take in a race's result, where -1 is a time-out. Returns the winner's match."""
        p = self.p
        if word < 0:
            self.timed_out = True
            if p.get("drift_on_timeout", True):
                self.t = math.sqrt(1 - p["recall_drift_rate"] ** 2) * self.t
                self.drift_source(0)
            return np.nan
        i = np.searchsorted(self.words, word)
        self.ticks += steps + 1
        self.clock = p["start_delay"] + self.ticks * p["dt"]
        x = self.input_of(i)
        match = self.t @ x / np.linalg.norm(x)
        match += p["source_match_weight"] * self.g @ self.source_input_of(i)
        match += p["list_support"] * (word in self.present)
        self.t = drifted(self.t, x, p["recall_drift_rate"])
        self.drift_source(self.source_input_of(i))
        self.thresholds = 1 + p["threshold_persistence"] * (self.thresholds - 1)
        self.thresholds[i] = 1 + p["threshold_boost"]
        if self.clock < self.period and (match >= p["context_threshold"] or p["externalized"]):
            self.outputs.append(int(word))
            self.times.append(self.clock)
            self.rejected.append(bool(match < p["context_threshold"]))
        return match

    def compete(self, rng):
        """Run the next race. Returns the winning word or -1, and the steps."""
        units = self.competitors
        draws = iter(lambda: rng.standard_normal(len(units)).tolist(), None)
        crossed, steps, _ = race(
            self.p, self.support[units], self.thresholds[units], self.period - self.clock, draws
        )
        return (self.words[units[rng.choice(crossed)]] if len(crossed) else -1), steps

    def recall_without_noise(self):
        """Run the recall period. False if it stopped at a race too close to call."""
        while not self.is_over:
            units, outcomes = self.competitors, set()
            for factor in (0.9999, 1.0001):
                crossed, steps, _ = race(
                    self.p,
                    factor * self.support[units],
                    self.thresholds[units],
                    self.period - self.clock,
                    itertools.repeat(0),
                )
                outcomes.add((steps, *self.words[units[crossed]]))
            steps, *winners = outcomes.pop()
            if outcomes or len(winners) > 1:
                return False
            self.conclude(winners[0] if winners else -1, steps)
        return True


def simulate(p, study, similarity, period, rng):
    """Each list's (outputs, times, rejected) in one session."""
    session, results = Session(p, study, similarity), []
    for words in study:
        session.study(words, period)
        while not session.is_over:
            session.conclude(*session.compete(rng))
        results.append((session.outputs, session.times, session.rejected))
    return results
