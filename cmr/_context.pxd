# Context during recall. It has no units: it is held as its overlaps with what matters.
#
# Let u_j be the temporal input, at unit length, that recalling item j reinstates. A context t is
# kept as the row [q | a], with q_k = t·u_k and a = M_CF·t. Both are linear in t, so recalling j is
#
#     [q | a] ← ρ·[q | a] + β·[G_j | A_j]        G_j[k] = u_j·u_k        A_j = M_CF·u_j
#
# with ρ from q_j. The source layer g has few units, and keeps them. Study writes a table of rows,
# whose halves are each padded to whole cache lines:
#
#     row j < n        [G_j | A_j]
#     row n            [q | a] as recall begins
#     row n + 1        g as recall begins
#     row n + 2 + k    for source unit k: [its part in each item's input | the support it gives]

from libc.stdint cimport int32_t, uint64_t

from cmr._drift cimport blend, retention
from cmr._lists cimport Episode, Lists, Parameters
from cmr._matrices cimport Matrices
from cmr._vector cimport padded, real


cdef struct Context:
    void* table
    void* state  # rows n and n + 1, as they are now
    Py_ssize_t n_items
    Py_ssize_t n_sources  # 0 if they give no support
    double recall_drift_rate
    double source_drift_rate


cdef class Study:
    cdef Lists lists
    cdef Py_ssize_t item_size
    cdef list memory
    cdef Episode* episode
    cdef Py_ssize_t loaded
    cdef bint has_similarity
    cdef void* similarity
    cdef double* gathered
    cdef const float* associations
    cdef Py_ssize_t association_stride
    cdef Matrices matrices
    cdef double* inputs
    cdef double* overlaps

    cdef int use_matrices(self) except -1
    cdef Py_ssize_t run(
        self, const double* candidate, Parameters* p, Py_ssize_t index, uint64_t key, double gain,
        void* table,
    ) noexcept nogil
    cdef void run_matrices(self, Parameters* p) noexcept nogil


cdef class Networks:
    cdef Study study
    cdef Py_ssize_t n_lanes, table_bytes, state_bytes, latest, latest_list, latest_sources
    cdef const double* candidate
    cdef list memory
    cdef char* tables
    cdef int32_t* users
    cdef int32_t* used
    cdef Context* contexts

    cdef void use(self, const double* candidate) noexcept nogil
    cdef void begin(
        self, Py_ssize_t lane, Parameters* p, Py_ssize_t index, uint64_t key, double gain
    ) noexcept nogil


cdef inline void read_support(Context* context, real* support) noexcept nogil:
    """Write each item's support, and something finite in the padding."""
    cdef Py_ssize_t i, k, stride = padded(context.n_items, sizeof(real))
    cdef real* a = <real*>context.state + stride
    cdef real* g = a + stride
    cdef real* given = <real*>context.table + (context.n_items + 2) * 2 * stride + stride
    cdef real weight
    if context.n_sources == 0:
        for i in range(stride):
            support[i] = a[i]
    for k in range(context.n_sources):
        weight = g[k]
        for i in range(stride):
            support[i] = a[i] + weight * given[i]
        a = support
        given += 2 * stride


cdef inline void recall(Context* context, Py_ssize_t item, real* support) noexcept nogil:
    """Drift both layers toward an item's input, and write the support that follows."""
    cdef Py_ssize_t k, row = 2 * padded(context.n_items, sizeof(real))
    cdef real* table = <real*>context.table
    cdef real* state = <real*>context.state
    cdef real* g = state + row
    cdef real* input = table + (context.n_items + 2) * row + item
    cdef real rate = context.recall_drift_rate, overlap = 0, rho
    blend(state, retention(rate, state[item]), table + item * row, rate, row)
    if context.n_sources > 1:
        for k in range(context.n_sources):
            overlap += g[k] * input[k * row]
        rate = context.source_drift_rate
        rho = retention(rate, overlap)
        for k in range(context.n_sources):
            g[k] = rho * g[k] + rate * input[k * row]
    read_support(context, support)
