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
#
# Where they are in use, two more tables follow. The item cue's has n + 1 half rows: the support
# that each item gives once it is recalled, and zeros for the first recall. The feature layer's is
# like rows 0 to n, and has a state of its own.

from libc.stdint cimport int16_t, int32_t, uint64_t

from cmr._kernels._drift cimport blend, retention
from cmr._kernels._lists cimport Episode, Lists, Parameters
from cmr._kernels._matrices cimport Matrices
from cmr._kernels._memory cimport prefetch
from cmr._kernels._vector cimport padded, real


cdef struct Context:
    void* table
    void* state  # rows n and n + 1 as they are now, and then any state of the feature layer
    Py_ssize_t n_items
    Py_ssize_t n_sources  # 0 if they give no support
    double recall_drift_rate
    double source_drift_rate
    # These are NULL where they are not in use.
    void* cues
    void* cue  # the last recall's row of `cues`
    void* features
    Py_ssize_t feature_state  # its place in `state`
    double feature_drift_rate


cdef class Study:
    cdef Lists lists
    cdef Py_ssize_t item_size
    cdef Py_ssize_t cues_at, features_at, table_bytes  # in bytes from a table's start
    cdef list memory
    # What was last read, and of which list.
    cdef Episode* episode
    cdef const double* values_of  # the candidate
    cdef const void* similarity  # rows in the table's type, which `Lists.read_similarity` describes
    cdef Py_ssize_t episode_of, similarity_of, similarity_stride, next_block
    # Room for those rows, where they cannot be read in place.
    cdef double* gathered
    cdef void* converted

    # The positions, from 1, that may be recalled. Study may leave out the rows of the others.
    cdef const int16_t* wanted
    cdef Py_ssize_t n_wanted

    cdef double* pairs  # the rows of a Layer in `_overlaps.pxi`

    # For lists that need the matrices.
    cdef Matrices matrices
    cdef double* inputs

    cdef int use_matrices(self) except -1
    cdef Py_ssize_t run(
        self, const double* candidate, Parameters* p, Py_ssize_t index, uint64_t key, double gain,
        void* table,
    ) noexcept nogil
    cdef void run_matrices(self, Parameters* p) noexcept nogil


cdef class Networks:
    cdef Study study
    cdef Py_ssize_t n_lanes, row_bytes, state_bytes, whole_state_bytes
    cdef Py_ssize_t latest, latest_list, latest_sources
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
    cdef void begin_for(
        self, Py_ssize_t lane, Parameters* p, Py_ssize_t index, const int16_t* recalls,
        Py_ssize_t n_recalls,
    ) noexcept nogil


cdef inline real* support(Context* context, real* scratch) noexcept nogil:
    """Each item's support, with something finite in the padding. It may be put in `scratch`."""
    cdef Py_ssize_t i, k, line, first, width = 64 // sizeof(real)
    cdef Py_ssize_t stride = padded(context.n_items, sizeof(real))
    cdef real* a = <real*>context.state + stride
    cdef real* g = a + stride
    cdef real* given = <real*>context.table + (context.n_items + 2) * 2 * stride + stride
    cdef real total[16]
    if not context.n_sources and context.cue == NULL and context.features == NULL:
        return a
    # One cache line at a time, so that the sum stays in registers.
    for line in range(stride // width):
        first = line * width
        for i in range(width):
            total[i] = a[first + i]
        for k in range(context.n_sources):
            for i in range(width):
                total[i] += g[k] * given[2 * stride * k + first + i]
        if context.cue != NULL:
            for i in range(width):
                total[i] += (<real*>context.cue)[first + i]
        if context.features != NULL:
            for i in range(width):
                total[i] += a[context.feature_state + first + i]
        for i in range(width):
            scratch[first + i] = total[i]
    return scratch


cdef inline void drift_sources(
    Context* context, real* g, real* before, Py_ssize_t item
) noexcept nogil:
    """g ← the source layer `before`, drifted toward an item's input. The two may be the same."""
    cdef Py_ssize_t k, row = 2 * padded(context.n_items, sizeof(real))
    cdef real* input = <real*>context.table + (context.n_items + 2) * row + item
    cdef real rate = context.source_drift_rate, overlap = 0, rho
    if context.n_sources > 1:
        for k in range(context.n_sources):
            overlap += before[k] * input[k * row]
        rho = retention(context.source_drift_rate, overlap)
        for k in range(context.n_sources):
            g[k] = rho * before[k] + rate * input[k * row]
    elif context.n_sources:
        g[0] = before[0]


cdef inline real* recall(Context* context, Py_ssize_t item, real* scratch) noexcept nogil:
    """Drift every layer toward an item's input. Returns the `support` that follows."""
    cdef Py_ssize_t row = 2 * padded(context.n_items, sizeof(real))
    cdef real* state = <real*>context.state
    cdef double rate = context.recall_drift_rate
    blend(state, retention(rate, state[item]), <real*>context.table + item * row, <real>rate, row)
    drift_sources(context, state + row, state + row, item)
    if context.cues != NULL:
        context.cue = <real*>context.cues + item * (row // 2)
    if context.features != NULL:
        state, rate = state + context.feature_state, context.feature_drift_rate
        blend(
            state, retention(rate, state[item]), <real*>context.features + item * row, <real>rate,
            row,
        )
    return support(context, scratch)


cdef inline void expect(Context* context, Py_ssize_t item, Py_ssize_t item_size) noexcept nogil:
    """Start fetching from memory what `recall` of this item will read."""
    cdef Py_ssize_t line, row = 2 * padded(context.n_items, item_size) * item_size
    cdef char* table = <char*>context.table
    for line in range(row // 64):
        prefetch(table + item * row + 64 * line)
        prefetch(<char*>context.state + 64 * line)
    prefetch(<char*>context.state + row)
    for line in range(context.n_sources * row // 64):
        prefetch(table + (context.n_items + 2) * row + 64 * line)
