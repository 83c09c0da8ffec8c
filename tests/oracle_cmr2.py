"""CMR2 in plain NumPy, with explicit context and matrices, straight from the equations."""

import itertools
import math

import numpy as np


def drifted(t, x, rate):
    u = x / np.linalg.norm(x)
    q = t @ u
    return (math.sqrt(max(0, 1 + rate**2 * (q**2 - 1))) - rate * q) * t + rate * u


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

    def __init__(self, p, study, similarity=None):
        self.p = p
        self.words = np.unique(np.concatenate(study))
        n = len(self.words)
        self.units = np.eye(n + 1 + 2 * len(study))
        self.next_placeholder = n + 1
        self.t = self.units[n]
        self.m_fc = (1 - p["learning_rate"]) * self.units[:, :n]
        self.m_cf = np.zeros((n, len(self.units)))
        if similarity is not None:
            self.m_cf[:, :n] = p["semantic_scale"] * similarity[np.ix_(self.words, self.words)]
        np.fill_diagonal(self.m_cf, 1)
        self.m_cf *= 1 - p["support_learning_rate"]
        self.lists_studied = 0

    def distract(self, rate):
        self.t = drifted(self.t, self.units[self.next_placeholder], rate)
        self.next_placeholder += 1

    def input_of(self, i):
        return self.m_fc[:, i] if self.m_fc[:, i].any() else self.units[i]

    def study(self, words, period):
        """Study a list and begin its recall period."""
        p = self.p
        if self.lists_studied:
            self.distract(p["interlist_drift_rate"])
        self.lists_studied += 1
        for position, i in enumerate(np.searchsorted(self.words, words)):
            before = self.t
            self.t = drifted(before, self.input_of(i), p["encoding_drift_rate"])
            primacy = p["primacy_scale"] * math.exp(-p["primacy_decay"] * position) + 1
            self.m_fc[:, i] += p["learning_rate"] * before
            self.m_cf[i] += p["support_learning_rate"] * primacy * before
        self.distract(p["retention_drift_rate"])
        self.n_competitors = p["max_competitors"] or 4 * len(words)
        self.max_outputs = p["max_outputs"] or len(words)
        self.period, self.clock, self.timed_out = period, 0, False
        self.thresholds = np.ones(len(self.words))
        self.outputs, self.times, self.rejected = [], [], []

    @property
    def support(self):
        return self.m_cf @ self.t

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
            return np.nan
        i = np.searchsorted(self.words, word)
        self.clock += (steps + 1) * p["dt"]
        x = self.input_of(i)
        match = self.t @ x / np.linalg.norm(x)
        self.t = drifted(self.t, x, p["recall_drift_rate"])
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
