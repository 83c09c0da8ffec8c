from libc.math cimport sqrt
from libc.stdint cimport int32_t

from cmr._vector cimport doubles


cdef enum:
    BLOCK = 4  # vectors are padded with zeros to whole blocks, so that loops have no remainder

cdef enum:
    TEMPORAL
    SOURCE

cdef struct Parameters:
    # All doubles, so that a row of a matrix of candidates can be read as one.
    double encoding_drift_rate
    double recall_drift_rate
    double source_drift_rate
    double shift_drift_rate
    double source_learning_rate
    double learning_rate
    double semantic_scale
    double primacy_scale
    double primacy_decay
    double start_drift_rate
    double shared_support
    double item_support
    double distractor_drift_rate
    double retention_drift_rate
    double learn_after_context_update
    double equations  # 0 published, 1 assignment
    double leak
    double inhibition
    double noise
    double time_constant
    double dt
    double max_steps
    double choice_sensitivity
    double stop_probability_scale
    double stop_probability_growth
    double allow_repeated_recalls
    double choice  # 0 power, 1 softmax
    double temperature

cdef struct Layer:
    # One layer of context after study. Support is linear in context, so each row of the table
    # is a context vector followed by the support it gives, and drifting the row moves both.
    # Row j is what recalling item j reinstates. Row n_items is the context when recall begins.
    double* table
    double* inverse_length  # of each row's context vector
    Py_ssize_t unit_blocks
    Py_ssize_t row_blocks
    double drift_rate

cdef struct Network:
    Layer[2] layers

cdef struct Context:
    Network* network
    double* rows[2]  # as in each layer's table
    double* supports[2]  # where in those rows the support lies

cdef struct Weights:
    # One layer during study.
    Py_ssize_t stride  # units, padded
    double* context
    double* learned  # [item][unit]: the context that each item was learned with
    double* shared  # [source, then the dummy][unit]: what those features of M_FC have learned
    double* m_cf  # [unit][item]


cdef class Study:
    cdef const int32_t[:, ::1] sources
    cdef const int32_t[:, ::1] presented
    cdef const double[:, ::1] pool
    cdef bint has_similarity
    cdef Py_ssize_t n_items, item_blocks, max_units, max_sources
    cdef list memory

    cdef Py_ssize_t loaded, n_sources
    cdef int32_t* source
    cdef double* similarity

    cdef Weights temporal, source_layer
    cdef Py_ssize_t n_units
    cdef int32_t* item_unit
    cdef int32_t* units_learned
    cdef double* retained
    cdef double* scratch
    cdef double* history

    cdef bint alike(self, Parameters* p, Py_ssize_t first, Py_ssize_t second) noexcept nogil
    cdef void run(self, Parameters* p, Py_ssize_t index, Network* network) noexcept nogil
    cdef void load(self, Py_ssize_t index) noexcept nogil
    cdef void reset(self, Parameters* p) noexcept nogil
    cdef double interrupt(self, Parameters* p, double rate) noexcept nogil
    cdef double present(
        self, Parameters* p, Weights* layer, Py_ssize_t unit, Py_ssize_t item, double rate
    ) noexcept nogil
    cdef void encode(self, Parameters* p) noexcept nogil
    cdef void associate(self, Parameters* p) noexcept nogil
    cdef void reinstated(
        self, Parameters* p, Weights* layer, Py_ssize_t item, double* x
    ) noexcept nogil
    cdef void tabulate(self, Parameters* p, Weights* weights, Layer* layer) noexcept nogil


cdef class Networks:
    cdef Study study
    cdef Parameters* parameters
    cdef Py_ssize_t n_lanes, latest, latest_list
    cdef list memory
    cdef Network* buffers
    cdef int32_t* users
    cdef Context* contexts

    cdef void use(self, Parameters* parameters) noexcept nogil
    cdef void begin(self, Py_ssize_t lane, Py_ssize_t index) noexcept nogil
    cdef void fork(self, Py_ssize_t lane, Py_ssize_t original) noexcept nogil


cdef inline double dot(double* a, double* b, Py_ssize_t blocks) noexcept nogil:
    cdef double sums[BLOCK]
    cdef Py_ssize_t block, k
    for k in range(BLOCK):
        sums[k] = 0
    for block in range(blocks):
        for k in range(BLOCK):
            sums[k] += a[BLOCK * block + k] * b[BLOCK * block + k]
    return (sums[0] + sums[2]) + (sums[1] + sums[3])


cdef inline void blend(
    doubles c, double keep, doubles x, double gain, Py_ssize_t blocks
) noexcept nogil:
    """c ← keep·c + gain·x"""
    cdef Py_ssize_t k
    for k in range(BLOCK * blocks):
        c[k] = keep * c[k] + gain * x[k]


cdef inline double retention(double rate, double overlap) noexcept nogil:
    """ρ, which keeps context at unit length. In this form the root cannot go negative."""
    cdef double pull = rate * overlap
    return sqrt((1 - rate) * (1 + rate) + pull * pull) - pull


cdef inline double drift(
    double* c, double* x, double inverse_length, double rate, Py_ssize_t blocks, Py_ssize_t carried
) noexcept nogil:
    """Drift c toward x, and with it the `carried` blocks that follow each. Returns ρ."""
    cdef double rho = retention(rate, inverse_length * dot(c, x, blocks))
    blend(c, rho, x, rate * inverse_length, blocks + carried)
    return rho


cdef inline double* table_row(Layer* layer, Py_ssize_t item) noexcept nogil:
    return layer.table + item * BLOCK * layer.row_blocks


cdef inline void recall(Context* context, Py_ssize_t item) noexcept nogil:
    cdef Layer* layer
    cdef int which
    for which in range(2):
        layer = &context.network.layers[which]
        if layer.drift_rate > 0:
            drift(context.rows[which], table_row(layer, item), layer.inverse_length[item],
                  layer.drift_rate, layer.unit_blocks, layer.row_blocks - layer.unit_blocks)


cdef inline double support(Context* context, Py_ssize_t item) noexcept nogil:
    return context.supports[TEMPORAL][item] + context.supports[SOURCE][item]
