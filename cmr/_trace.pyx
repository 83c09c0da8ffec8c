"""Copy out the network's state as it studies and recalls one list."""

from libc.stdint cimport int16_t

from cmr._context cimport BLOCK, Context, Networks, Parameters, Study, Weights, recall, support

import numpy as np


cdef object rows_of(double* values, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t columns):
    return np.array(<double[:rows, :stride]>values)[:, :columns]


cdef object both_layers(Study study, double* temporal, double* source, Py_ssize_t rows):
    return np.hstack([
        rows_of(temporal, rows, study.temporal.stride, study.n_units),
        rows_of(source, rows, study.source_layer.stride, study.n_sources),
    ])


def trace(const double[::1] parameters, lists, Py_ssize_t index, const int16_t[::1] recalls):
    """Arrays by name. Along each axis of units, temporal ones come first, then sources."""
    cdef Py_ssize_t i, k, n = lists.list_length[index]
    cdef Study study = Study(lists, n)
    cdef Networks networks = Networks(study, 1)
    cdef Context* context = &networks.contexts[0]
    cdef Weights* t = &study.temporal
    cdef Weights* g = &study.source_layer
    cdef double[:, ::1] history = np.zeros((n, study.max_units + study.max_sources))
    cdef double[:, ::1] supports = np.empty((len(recalls) + 1, n))

    study.history = &history[0, 0]
    networks.use(<Parameters*>&parameters[0])
    networks.begin(0, index)
    contexts = []
    for k in range(len(recalls) + 1):
        if k > 0:
            recall(context, recalls[k - 1] - 1)
        contexts.append(both_layers(study, context.rows[0], context.rows[1], 1))
        for i in range(n):
            supports[k, i] = support(context, i)

    used = np.r_[: study.n_units, study.max_units : study.max_units + study.n_sources]
    return {
        "support": np.asarray(supports),
        "context": np.vstack(contexts),
        "study_context": np.asarray(history)[:, used],
        "learned": both_layers(study, t.learned, g.learned, n),
        "shared": both_layers(study, t.shared, g.shared, study.n_sources + 1),
        "m_cf": np.vstack([
            rows_of(t.m_cf, study.n_units, BLOCK * study.item_blocks, n),
            rows_of(g.m_cf, study.n_sources, BLOCK * study.item_blocks, n),
        ]).T,
        "item_unit": np.array([study.item_unit[i] for i in range(n)]),
        "source": np.array([study.source[i] for i in range(n)]),
    }
