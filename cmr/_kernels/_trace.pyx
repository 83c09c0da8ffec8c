"""Copy out the network's state as it studies and recalls one list."""

from libc.stdint cimport int16_t, uint64_t

from cmr._context cimport Context, Networks, Study, recall, support
from cmr._kernels._lists cimport MAX_ROW, Episode, Lists, Parameters
from cmr._kernels._matrices cimport Matrices, drift_to_input, max_units, reinstated
from cmr._kernels._random cimport list_key
from cmr._kernels._vector cimport padded

import numpy as np


cdef object copied(double* values, Py_ssize_t rows, Py_ssize_t columns):
    return np.frombuffer((<char*>values)[: 8 * rows * columns]).reshape(rows, columns).copy()


cdef object support_now(Context* context):
    """The whole support, and the parts of it that the item cue and the feature layer give."""
    cdef Py_ssize_t n = context.n_items
    cdef double scratch[MAX_ROW]
    parts = np.zeros((3, n))
    parts[0] = copied(support(context, scratch), 1, n)
    if context.cue != NULL:
        parts[1] = copied(<double*>context.cue, 1, n)
    if context.features != NULL:
        parts[2] = copied(<double*>context.state + context.feature_state + padded(n, 8), 1, n)
    return parts


def trace(const double[::1] candidate, given, const int16_t[::1] recalls, uint64_t key):
    """Arrays by name, for the first of the lists. Units and features are as in `_matrices.pxd`.

    Support comes from the table that simulations use, and all else from the matrices.
    """
    cdef Py_ssize_t k, item, n = given.lists.list_length[0]
    cdef Lists lists = Lists(given, n)
    cdef Parameters own
    cdef Parameters* p = lists.parameters(&candidate[0], 0, &own)
    cdef Study study = Study(lists, sizeof(double), True)
    cdef Networks networks = Networks(study, 1)
    cdef Context* context = &networks.contexts[0]
    cdef Matrices* m = &study.matrices
    cdef Episode* e = study.episode
    cdef double[::1] history = np.zeros(n * max_units(n, lists.max_sources))
    cdef double scratch[MAX_ROW]

    networks.use(&candidate[0])
    networks.begin(0, p, 0, list_key(key, 0, 0), 1)
    m.history = &history[0]
    study.run_matrices(p)
    supports = [support_now(context)]
    contexts = [copied(m.context, 1, m.n_units)]
    cdef Py_ssize_t split = m.first_source
    for k in range(len(recalls)):
        item = e.word[recalls[k] - 1]
        recall(context, item, scratch)
        supports.append(support_now(context))
        reinstated(m, e, p, item)
        drift_to_input(m.context, m.input, split, 0, p.recall_drift_rate)
        drift_to_input(
            m.context + split, m.input + split, m.n_units - split, 0, p.source_drift_rate
        )
        contexts.append(copied(m.context, 1, m.n_units))

    units = np.r_[: m.n_temporal, split : split + e.n_sources]
    whole, cued, featured = np.stack(supports, axis=1)
    return {
        "support": whole,
        "cue_support": cued,
        "feature_support": featured,
        "context": np.vstack(contexts)[:, units],
        "study_context": copied(m.history, n, m.n_units)[:, units],
        "m_fc": copied(m.m_fc, n + 1 + e.n_sources, m.n_units).T[units],
        "m_cf": copied(m.m_cf, m.n_units, m.item_stride)[units, :n].T,
    }
