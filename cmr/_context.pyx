"""The network: context drift, the two association matrices, and support.

Temporal units are numbered as they first appear. Unit 0 is the start unit, which is also the
dummy of the assignment's equations. Sources are numbered likewise, within each list.
"""

from libc.math cimport exp, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcmp

from cmr._memory cimport reserve
from cmr._vector cimport doubles


cdef Parameters _no_parameters
PARAMETER_NAMES = tuple(<dict>_no_parameters)


cdef inline Py_ssize_t blocks_for(Py_ssize_t size) noexcept nogil:
    return (size + BLOCK - 1) // BLOCK


cdef inline void clear(double* vector, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(BLOCK * (size // BLOCK)):
        vector[k] = 0


cdef inline void copy(doubles target, doubles vector, Py_ssize_t blocks) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(BLOCK * blocks):
        target[k] = vector[k]


cdef inline void scale(doubles vector, double factor, Py_ssize_t blocks) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(BLOCK * blocks):
        vector[k] *= factor


cdef inline double drift_to_unit(Weights* layer, Py_ssize_t unit, double rate) noexcept nogil:
    cdef double rho = retention(rate, layer.context[unit])
    scale(layer.context, rho, layer.stride // BLOCK)
    layer.context[unit] += rate
    return rho


cdef inline double drift_to_input(
    Weights* layer, double* x, Py_ssize_t unit, double rate
) noexcept nogil:
    """Drift toward x, or toward its limiting direction, the feature's own unit, if x is zero."""
    cdef Py_ssize_t blocks = layer.stride // BLOCK
    cdef double squared_length = dot(x, x, blocks)
    if squared_length == 0:
        return drift_to_unit(layer, unit, rate)
    return drift(layer.context, x, 1 / sqrt(squared_length), rate, blocks, 0)


cdef inline void add_support(
    Weights* layer, double* c, Py_ssize_t first, Py_ssize_t stop, double* a, Py_ssize_t blocks
) noexcept nogil:
    """a += M_CF·c, over the units from `first` up to `stop`."""
    cdef Py_ssize_t unit
    for unit in range(first, stop):
        blend(a, 1, layer.m_cf + unit * BLOCK * blocks, c[unit], blocks)


cdef class Study:
    """Workspace in which lists of `n_items` items are studied, one at a time."""

    def __init__(self, lists, Py_ssize_t n_items):
        cdef Py_ssize_t n = n_items
        self.sources = lists.source_codes
        self.has_similarity = lists.similarity is not None
        if self.has_similarity:
            self.presented = lists.presented
            self.pool = lists.similarity
        self.n_items = n
        self.item_blocks = blocks_for(n)
        # The start unit, and for each item its own, a distractor's, and a shift's or retention's.
        self.max_units = BLOCK * blocks_for(1 + 3 * n)
        self.max_sources = BLOCK * blocks_for(n)
        self.loaded = -1

        self.memory = []
        self.source = <int32_t*>reserve(self.memory, 3 * (n + 1) * sizeof(int32_t))
        self.item_unit = self.source + n + 1
        self.units_learned = self.item_unit + n + 1
        self.similarity = numbers(self.memory, n * BLOCK * self.item_blocks)
        self.retained = numbers(self.memory, n)
        self.scratch = numbers(self.memory, self.max_units)
        self.temporal = weights(self.memory, n, self.max_units)
        self.source_layer = weights(self.memory, n, self.max_sources)
        clear(self.similarity, n * BLOCK * self.item_blocks)

    cdef bint alike(self, Parameters* p, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        """Whether two lists give every item the same support, whatever is recalled."""
        if first == second:
            return True
        if self.has_similarity and p.semantic_scale > 0:
            return False
        if p.shift_drift_rate == 0 and p.source_learning_rate == 0 and not p.equations:
            return True
        return not memcmp(
            &self.sources[first, 0], &self.sources[second, 0], self.n_items * sizeof(int32_t)
        )

    cdef void run(self, Parameters* p, Py_ssize_t index, Network* network) noexcept nogil:
        """Study list `index`, and write the tables that recall needs."""
        self.load(index)
        self.encode(p)
        self.associate(p)
        # Source context need not be followed if it cannot move, or if nothing depends on it.
        cdef bint followed = self.n_sources > 1 and (
            p.source_learning_rate > 0 or self.history != NULL
        )
        network.layers[TEMPORAL].drift_rate = p.recall_drift_rate
        network.layers[SOURCE].drift_rate = p.source_drift_rate if followed else 0
        self.tabulate(p, &self.temporal, &network.layers[TEMPORAL])
        self.tabulate(p, &self.source_layer, &network.layers[SOURCE])

    cdef void load(self, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t i, j, stride = BLOCK * self.item_blocks
        cdef const int32_t* labels = &self.sources[index, 0]
        cdef const int32_t* words
        cdef const double* row
        if index == self.loaded:
            return
        self.loaded = index
        self.n_sources = 0
        for i in range(self.n_items):
            j = 0
            while labels[j] != labels[i]:
                j += 1
            self.source[i] = self.source[j] if j < i else self.n_sources
            self.n_sources += j == i
        if self.has_similarity:
            words = &self.presented[index, 0]
            for i in range(self.n_items):
                row = &self.pool[words[i], 0]
                for j in range(self.n_items):
                    self.similarity[j * stride + i] = row[words[j]]

    cdef void reset(self, Parameters* p) noexcept nogil:
        """Size both layers for the loaded list, and put them in their state before study."""
        cdef Py_ssize_t i, n_units = 1 + self.n_items
        cdef Weights* layer
        if not p.equations:
            n_units += self.n_items * (p.distractor_drift_rate > 0) + (p.retention_drift_rate > 0)
            for i in range(1, self.n_items):
                n_units += self.source[i] != self.source[i - 1] and p.shift_drift_rate > 0
        self.temporal.stride = BLOCK * blocks_for(n_units)
        self.source_layer.stride = BLOCK * blocks_for(self.n_sources)
        self.n_units = 1
        for i in range(2):
            layer = &self.source_layer if i else &self.temporal
            clear(layer.context, layer.stride)
            clear(layer.shared, (self.n_sources + 1) * layer.stride)
            layer.context[0] = 1

    cdef double interrupt(self, Parameters* p, double rate) noexcept nogil:
        """Drift temporal context toward a placeholder. Returns ρ."""
        cdef Weights* t = &self.temporal
        if rate == 0:
            return 1
        if p.equations:
            copy(self.scratch, t.shared + self.n_sources * t.stride, t.stride // BLOCK)
            self.scratch[0] += 1 - p.learning_rate
            return drift_to_input(t, self.scratch, 0, rate)
        self.n_units += 1
        return drift_to_unit(t, self.n_units - 1, rate)

    cdef double present(
        self, Parameters* p, Weights* layer, Py_ssize_t unit, Py_ssize_t item, double rate
    ) noexcept nogil:
        """Drift one layer by M_FC·f, and keep the context that the item learns. Returns ρ."""
        cdef double* learned = layer.learned + item * layer.stride
        cdef double* source_column = layer.shared + self.source[item] * layer.stride
        cdef Py_ssize_t blocks = layer.stride // BLOCK
        cdef double rho
        if not p.learn_after_context_update:
            copy(learned, layer.context, blocks)
        if p.equations:
            copy(self.scratch, source_column, blocks)
            self.scratch[unit] += 1 - p.learning_rate
            rho = drift_to_input(layer, self.scratch, unit, rate)
        else:
            rho = drift_to_unit(layer, unit, rate)
        if p.learn_after_context_update:
            copy(learned, layer.context, blocks)
        if p.equations:
            blend(source_column, 1, learned, p.learning_rate, blocks)
        return rho

    cdef void encode(self, Parameters* p) noexcept nogil:
        """Move context through the loaded list, up to the start of recall."""
        cdef Weights* t = &self.temporal
        cdef Weights* g = &self.source_layer
        cdef bint after = p.learn_after_context_update != 0
        cdef double rho, kept = 1
        cdef Py_ssize_t i
        self.reset(p)
        for i in range(self.n_items):
            kept *= self.interrupt(p, p.distractor_drift_rate)
            if i > 0 and self.source[i] != self.source[i - 1]:
                kept *= self.interrupt(p, p.shift_drift_rate)
                if p.equations:
                    blend(t.shared + self.n_sources * t.stride, 1, t.context, p.learning_rate,
                          t.stride // BLOCK)
            self.item_unit[i] = self.n_units
            self.n_units += 1
            rho = self.present(p, t, self.item_unit[i], i, p.encoding_drift_rate)
            self.present(p, g, self.source[i], i, p.source_drift_rate)
            self.units_learned[i] = self.item_unit[i] + after
            self.retained[i] = kept * rho if after else kept
            kept = 1 if after else rho
            if self.history != NULL:
                copy(self.history, t.context, t.stride // BLOCK)
                copy(self.history + self.max_units, g.context, g.stride // BLOCK)
                self.history += self.max_units + self.max_sources
        self.interrupt(p, p.retention_drift_rate)
        drift_to_unit(t, 0, p.start_drift_rate)

    cdef void associate(self, Parameters* p) noexcept nogil:
        """Fill M_CF: what was known before the list, plus what each item learned."""
        cdef Weights* t = &self.temporal
        cdef Weights* g = &self.source_layer
        cdef Py_ssize_t i, j, unit, stride = BLOCK * self.item_blocks
        cdef double* column
        cdef double phi, boost = p.primacy_scale, decay = exp(-p.primacy_decay)
        clear(t.m_cf, self.n_units * stride)
        clear(g.m_cf, self.n_sources * stride)
        for j in range(self.n_items):
            column = t.m_cf + self.item_unit[j] * stride
            for i in range(stride):
                column[i] = p.semantic_scale * self.similarity[j * stride + i] + p.shared_support
            column[j] = p.item_support
            if p.equations:
                column[j] += p.semantic_scale * self.similarity[j * stride + j]
        for i in range(self.n_items):
            phi = boost + 1
            boost *= decay
            for unit in range(self.units_learned[i]):
                t.m_cf[unit * stride + i] += phi * t.learned[i * t.stride + unit]
            for unit in range(self.n_sources):
                g.m_cf[unit * stride + i] = (
                    phi * p.source_learning_rate * g.learned[i * g.stride + unit]
                )

    cdef void reinstated(
        self, Parameters* p, Weights* layer, Py_ssize_t item, double* x
    ) noexcept nogil:
        """x ← one layer's part of M_FC·f, for the features that recalling `item` brings back."""
        cdef Py_ssize_t k
        cdef bint temporal = layer == &self.temporal
        # Alone, the learned part has the same direction at any γ, and so in the limit γ = 0.
        cdef double gamma = p.learning_rate if temporal or p.equations else 1
        for k in range(layer.stride):
            x[k] = gamma * layer.learned[item * layer.stride + k]
        x[self.item_unit[item] if temporal else self.source[item]] += 1 - gamma
        if p.equations:
            blend(x, 1, layer.shared + self.source[item] * layer.stride, 1, layer.stride // BLOCK)

    cdef void tabulate(self, Parameters* p, Weights* weights, Layer* layer) noexcept nogil:
        """Write a layer's table: each item's input, with the support it gives."""
        cdef bint temporal = weights == &self.temporal
        cdef Py_ssize_t j, blocks = self.item_blocks, first_new = 0
        cdef Py_ssize_t n_units = self.n_units if temporal else self.n_sources
        cdef Py_ssize_t n_inputs = self.n_items if layer.drift_rate > 0 else 0
        cdef double* row = layer.table
        cdef double* a
        cdef double* learned_support = self.scratch
        layer.unit_blocks = weights.stride // BLOCK
        layer.row_blocks = layer.unit_blocks + blocks
        clear(learned_support, BLOCK * blocks)
        for j in range(n_inputs):
            self.reinstated(p, weights, j, row)
            a = row + weights.stride
            if temporal and not p.equations:
                # Each learned context is the previous one, shrunk, plus a few new units.
                # Following that recurrence makes the table cost n², not n³.
                scale(learned_support, self.retained[j], blocks)
                add_support(weights, weights.learned + j * weights.stride, first_new,
                            self.units_learned[j], learned_support, blocks)
                first_new = self.units_learned[j]
                copy(a, weights.m_cf + self.item_unit[j] * BLOCK * blocks, blocks)
                blend(a, 1 - p.learning_rate, learned_support, p.learning_rate, blocks)
            else:
                clear(a, BLOCK * blocks)
                add_support(weights, row, 0, n_units, a, blocks)
            layer.inverse_length[j] = dot(row, row, layer.unit_blocks)
            row += BLOCK * layer.row_blocks
        for j in range(n_inputs):
            layer.inverse_length[j] = 1 / sqrt(layer.inverse_length[j])
        row = table_row(layer, self.n_items)
        copy(row, weights.context, layer.unit_blocks)
        clear(row + weights.stride, BLOCK * blocks)
        add_support(weights, row, 0, n_units, row + weights.stride, blocks)


cdef double* numbers(list memory, Py_ssize_t count) except NULL:
    return <double*>reserve(memory, count * sizeof(double))


cdef Weights weights(list memory, Py_ssize_t n_items, Py_ssize_t n_units) except *:
    return Weights(
        stride=0,
        context=numbers(memory, n_units),
        learned=numbers(memory, n_items * n_units),
        shared=numbers(memory, (n_items + 1) * n_units),
        m_cf=numbers(memory, n_units * BLOCK * blocks_for(n_items)),
    )


cdef class Networks:
    """A context for each lane, and the networks they recall from. Lists alike share a network."""

    def __init__(self, Study study, Py_ssize_t n_lanes):
        cdef Py_ssize_t lane, rows = study.n_items + 1
        cdef Py_ssize_t temporal = study.max_units + BLOCK * study.item_blocks
        cdef Py_ssize_t both = temporal + study.max_sources + BLOCK * study.item_blocks
        self.study = study
        self.n_lanes = n_lanes
        self.memory = []
        self.buffers = <Network*>reserve(self.memory, n_lanes * sizeof(Network))
        self.users = <int32_t*>reserve(self.memory, n_lanes * sizeof(int32_t))
        self.contexts = <Context*>reserve(self.memory, n_lanes * sizeof(Context))
        cdef double* tables = numbers(self.memory, n_lanes * rows * both)
        cdef double* lengths = numbers(self.memory, n_lanes * 2 * rows)
        cdef double* contexts = numbers(self.memory, n_lanes * both)
        for lane in range(n_lanes):
            self.buffers[lane].layers[TEMPORAL].table = tables + lane * rows * both
            self.buffers[lane].layers[SOURCE].table = tables + lane * rows * both + rows * temporal
            self.buffers[lane].layers[TEMPORAL].inverse_length = lengths + lane * 2 * rows
            self.buffers[lane].layers[SOURCE].inverse_length = lengths + lane * 2 * rows + rows
            self.contexts[lane].rows[TEMPORAL] = contexts + lane * both

    cdef void use(self, Parameters* parameters) noexcept nogil:
        """Start afresh with these parameters."""
        cdef Py_ssize_t lane
        self.parameters = parameters
        self.latest_list = -1
        for lane in range(self.n_lanes):
            self.contexts[lane].network = NULL
            self.users[lane] = 0

    cdef void begin(self, Py_ssize_t lane, Py_ssize_t index) noexcept nogil:
        """Put a lane at the start of recall of list `index`."""
        cdef Context* context = &self.contexts[lane]
        cdef double* row = context.rows[TEMPORAL]
        cdef Layer* layer
        cdef int which
        if context.network != NULL:
            self.users[context.network - self.buffers] -= 1
        if self.latest_list < 0 or not self.study.alike(self.parameters, index, self.latest_list):
            self.latest_list = index
            self.latest = 0
            while self.users[self.latest]:
                self.latest += 1
            self.study.run(self.parameters, index, &self.buffers[self.latest])
        context.network = &self.buffers[self.latest]
        self.users[self.latest] += 1
        for which in range(2):
            layer = &context.network.layers[which]
            copy(row, table_row(layer, self.study.n_items), layer.row_blocks)
            context.rows[which] = row
            context.supports[which] = row + BLOCK * layer.unit_blocks
            row += BLOCK * layer.row_blocks

    cdef void fork(self, Py_ssize_t lane, Py_ssize_t original) noexcept nogil:
        """Give a lane the context of another that has the same network."""
        cdef Layer* layers = self.contexts[lane].network.layers
        copy(self.contexts[lane].rows[TEMPORAL], self.contexts[original].rows[TEMPORAL],
             layers[TEMPORAL].row_blocks + layers[SOURCE].row_blocks)
