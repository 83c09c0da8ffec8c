"""Read one list at a time: its sources, words and similarities, and the values that apply to it."""

from libc.math cimport M_LN2
from libc.string cimport memcmp

from cmr._kernels._memory cimport reserve
from cmr._kernels._random cimport hashed
from cmr._kernels._vector cimport larger, padded, smaller, vector_exp2


cdef Parameters _no_parameters
PARAMETER_NAMES = tuple(<dict>_no_parameters)


cdef inline double sloped(double value, double change, Term* term) noexcept nogil:
    return smaller(larger(value + change, term.low), term.high)


cdef class Lists:
    """A view of `cmr.models.kernel_lists.View`, for its lists of `n_items` items."""

    def __init__(self, given, Py_ssize_t n_items):
        cdef const double[:, ::1] values
        lists = given.lists
        self.n_items = n_items
        self.sources = lists.source_codes
        self.max_sources = min(n_items, given.n_sources)
        self.has_repeats = given.has_repeats
        if self.has_repeats:
            self.first_positions = lists.first_positions
            self.repeats_words = lists.has_repeated_words.view("uint8")
        self.has_similarity = lists.similarity is not None
        if self.has_similarity:
            self.presented = lists.presented
            self.pool = lists.similarity
        self.blocks = given.blocks
        self.has_blocks = self.blocks is not None
        self.single_blocks = given.single_blocks
        self.has_single_blocks = self.single_blocks is not None
        self.bank = given.bank
        self.has_bank = self.bank is not None
        self.has_cue, self.has_features = given.has_cue, given.has_features

        self.memory = [given]
        self.terms = <Term*>reserve(self.memory, len(given.terms) * sizeof(Term))
        for name, slope, (low, high), values in given.terms:
            parameter = PARAMETER_NAMES.index(name)
            self.terms[self.n_terms] = Term(
                parameter, slope, low, high, &values[0, 0], values.shape[1]
            )
            self.n_terms += 1
            self.varies_by_list |= parameter >= N_BY_ITEM

    cdef Parameters* parameters(
        self, const double* candidate, Py_ssize_t index, Parameters* own
    ) noexcept nogil:
        """A candidate's values for one list. They are written to `own` if lists differ."""
        cdef double* value
        cdef double entry
        cdef Term* term
        cdef Py_ssize_t k
        if not self.varies_by_list:
            return <Parameters*>candidate
        own[0] = (<Parameters*>candidate)[0]
        for k in range(self.n_terms):
            term = &self.terms[k]
            if term.parameter < N_BY_ITEM:
                continue
            value, entry = <double*>own + term.parameter, term.values[index]
            if term.slope < 0:
                value[0] = candidate[<Py_ssize_t>entry]
            else:
                value[0] = sloped(value[0], candidate[term.slope] * entry, term)
        return own

    cdef bint uses_similarity(self, Parameters* p) noexcept nogil:
        return p.semantic_scale > 0 or (
            (p.item_cue_scale > 0 or self.has_features) and p.source_overlap < 1
        )

    cdef bint alike(self, Parameters* p, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        """Whether two simulated lists give every item the same support, whatever is recalled."""
        cdef Py_ssize_t k, size, n = self.n_items
        cdef Term* term
        if self.has_bank and p.semantic_match < 1 and self.uses_similarity(p):
            return False
        if first == second:
            return True
        if self.has_similarity and self.uses_similarity(p):
            return False
        for k in range(self.n_terms):
            term = &self.terms[k]
            size = term.per_list
            if memcmp(term.values + first * size, term.values + second * size, 8 * min(size, n)):
                return False
        if self.has_repeats and memcmp(
            &self.first_positions[first, 0], &self.first_positions[second, 0], 2 * n
        ):
            return False
        if self.max_sources == 1 or not (
            p.shift_drift_rate or p.source_learning_rate or p.source_overlap or p.equations
        ):
            return True
        return not memcmp(&self.sources[first, 0], &self.sources[second, 0], 4 * n)

    cdef const int16_t* repeated_words(self, Py_ssize_t index) noexcept nogil:
        """Each item's first position, from 1, or NULL if the list studies no word twice."""
        if self.has_repeats and self.repeats_words[index]:
            return &self.first_positions[index, 0]
        return NULL

    cdef void read_items(self, Py_ssize_t index, Episode* episode) noexcept nogil:
        cdef const int32_t* labels = &self.sources[index, 0]
        cdef int32_t seen[MAX_ROW]
        cdef Py_ssize_t i, k, n_sources = 1, n = self.n_items
        episode.n_items = n
        episode.repeats_words = self.repeated_words(index) != NULL
        for i in range(padded(n, sizeof(int32_t))):
            episode.word[i] = i
            episode.source[i] = 0
        if episode.repeats_words:
            for i in range(n):
                episode.word[i] = self.first_positions[index, i] - 1
        if self.max_sources > 1:
            seen[0] = labels[0]
            for i in range(1, n):
                episode.shifts[i] = labels[i] != labels[i - 1]
                seen[n_sources] = labels[i]
                k = 0
                while seen[k] != labels[i]:
                    k += 1
                episode.source[i] = k
                n_sources += k == n_sources
        episode.n_sources = n_sources

    cdef void read_values(
        self, const double* candidate, Py_ssize_t index, Episode* episode, Parameters* p
    ) noexcept nogil:
        """Each item's own values of the parameters that can differ by item."""
        cdef Py_ssize_t k, n = self.n_items, size = padded(n, sizeof(double))
        cdef double plain, slope, scale = p.primacy_scale, decay = p.primacy_decay / M_LN2
        cdef double primacy[MAX_ROW]
        cdef const double* entries
        cdef double* values
        cdef Term term
        cdef int i
        for k in range(N_BY_ITEM):
            plain = candidate[k]
            for i in range(size):
                episode.values[k][i] = plain
        for k in range(self.n_terms):
            term = self.terms[k]
            if term.parameter < N_BY_ITEM:
                values = episode.values[term.parameter]
                entries = term.values + index * term.per_list
                if term.slope < 0:
                    for i in range(n):
                        values[i] = candidate[<Py_ssize_t>entries[i]]
                else:
                    slope = candidate[term.slope]
                    for i in range(n):
                        values[i] = sloped(values[i], slope * entries[i], &term)
        for i in range(size):
            primacy[i] = vector_exp2(-decay * i)
        values = episode.values[STRENGTH]
        for i in range(size if self.has_features else 0):
            plain = values[i] * (p.feature_primacy_scale * primacy[i] + 1)
            episode.values[FEATURE_LEARNING][i] *= plain
        for i in range(size):
            values[i] *= scale * primacy[i] + 1

    cdef void read_similarity(
        self, Py_ssize_t index, double* out, Py_ssize_t stride
    ) noexcept nogil:
        """out[j][i] = S[i, j]: a row is the support that one item gives to the others."""
        cdef const int32_t* words = &self.presented[index, 0]
        cdef const double* row
        cdef Py_ssize_t i, j, n = self.n_items
        for i in range(n):
            row = &self.pool[words[i], 0]
            for j in range(n):
                out[j * stride + i] = row[words[j]]

    cdef const float* private_block(self, uint64_t key) noexcept nogil:
        """The private associations of the list with this key. Rows are a bank's row less 1 apart.

        See `cmr.models.associations.bank`. The counter lies far from those that draws use.
        """
        cdef Py_ssize_t reach = self.bank.shape[1] // 2
        cdef uint64_t first = hashed(key, 1ULL << 62) % <uint64_t>(self.bank.shape[0] - reach)
        return &self.bank[first, reach]


def gather_blocks(given, double[:, :, ::1] blocks):
    """Write each list's similarities to blocks[list], as `Lists.read_similarity` lays them out."""
    cdef const int32_t[::1] lengths = given.lists.list_length
    cdef Lists lists = Lists(given, 1)
    cdef Py_ssize_t index
    for index in range(lengths.shape[0]):
        lists.n_items = lengths[index]
        lists.read_similarity(index, &blocks[index, 0, 0], blocks.shape[2])
