from libc.stdint cimport int16_t, int32_t, uint8_t, uint64_t


cdef enum:
    MAX_ROW = 528  # the longest list, padded; not 512, whose rows would share a cache set

cdef enum:
    # The parameters that can differ by item, which come first in Parameters.
    ENCODING_DRIFT
    DISTRACTOR_DRIFT
    LEARNING
    STRENGTH
    FEATURE_LEARNING
    N_BY_ITEM

cdef enum:
    # The values of `stopping`.
    POSITIONAL
    SUPPORT_RATIO
    LOGISTIC
    OBSERVED

cdef struct Parameters:
    # All doubles, so that the start of a candidate's row can be read as one.
    double encoding_drift_rate
    double distractor_drift_rate
    double learning_rate
    double encoding_strength
    double feature_learning_rate
    double recall_drift_rate
    double source_drift_rate
    double shift_drift_rate
    double source_learning_rate
    double semantic_scale
    double semantic_match
    double primacy_scale
    double primacy_decay
    double start_drift_rate
    double shared_support
    double item_support
    double retention_drift_rate
    double item_cue_scale
    double source_overlap
    double feature_encoding_drift_rate
    double feature_recall_drift_rate
    double feature_support
    double feature_primacy_scale
    double learn_after_context_update
    double equations  # 0 published, 1 assignment
    double leak
    double inhibition
    double noise
    double time_constant
    double start_delay
    double dt
    double max_steps
    double choice_sensitivity
    double stop_probability_scale
    double stop_probability_growth
    double stop_log_odds
    double stop_output_slope
    double stop_length_slope
    double stopping
    double allow_repeated_recalls
    double choice  # 0 power, 1 softmax
    double temperature

cdef struct Term:
    # See cmr.models.conditions.Term.
    Py_ssize_t parameter
    Py_ssize_t slope
    double low
    double high
    const double* values
    Py_ssize_t per_list  # how many values each list has: 1, or one for each position

cdef struct Episode:
    # One list as one candidate studies it. Items are numbered by position, from 0.
    Py_ssize_t n_items
    Py_ssize_t n_sources
    bint repeats_words
    int32_t source[MAX_ROW]  # numbered as they appear
    int32_t word[MAX_ROW]  # the position at which the item's word was first studied
    int32_t shifts[MAX_ROW]  # whether the source differs from the previous item's
    double values[N_BY_ITEM][MAX_ROW]  # STRENGTH and FEATURE_LEARNING include σ and primacy


cdef class Lists:
    cdef const int32_t[:, ::1] sources
    cdef const int16_t[:, ::1] first_positions
    cdef const uint8_t[::1] repeats_words
    cdef const int32_t[:, ::1] presented
    cdef const double[:, ::1] pool
    cdef const double[:, :, ::1] blocks
    cdef const float[:, :, ::1] single_blocks
    cdef const float[:, ::1] bank
    cdef bint has_repeats, has_similarity, has_blocks, has_single_blocks, has_bank
    cdef bint varies_by_list
    cdef bint has_cue, has_features  # whether any candidate uses the item cue, or the feature layer
    cdef Py_ssize_t n_items, max_sources, n_terms
    cdef Term* terms
    cdef list memory

    cdef Parameters* parameters(
        self, const double* candidate, Py_ssize_t index, Parameters* own
    ) noexcept nogil
    cdef bint uses_similarity(self, Parameters* p) noexcept nogil
    cdef bint alike(self, Parameters* p, Py_ssize_t first, Py_ssize_t second) noexcept nogil
    cdef const int16_t* repeated_words(self, Py_ssize_t index) noexcept nogil
    cdef void read_items(self, Py_ssize_t index, Episode* episode) noexcept nogil
    cdef void read_values(
        self, const double* candidate, Py_ssize_t index, Episode* episode, Parameters* p
    ) noexcept nogil
    cdef void read_similarity(self, Py_ssize_t index, double* out, Py_ssize_t stride) noexcept nogil
    cdef const float* private_block(self, uint64_t key) noexcept nogil
