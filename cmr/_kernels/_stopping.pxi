# Part of _choice.pyx: the probability of stopping, which is always in float64.
#
# It is floor + exp(exponent), or under the logistic rule has the exponent as its log odds. It is at
# most 1 − ε·n_available.

cdef double EPSILON = 2.0 ** -23
# The logistic rule's terms are 0 after 8 recalls from 16 items, which is typical of people.
cdef double TYPICAL_OUTPUT = 9, TYPICAL_LENGTH = 16
cdef double LOG_OUTPUTS[MAX_ROW]
LOG_OUTPUTS[:] = np.log(np.arange(1, MAX_ROW + 1) / TYPICAL_OUTPUT).tolist()


cdef struct StopRule:
    double floor
    double intercept
    double slope

cdef struct Supports:
    double remaining  # of the words still available
    double recalled

cdef struct Stops:
    # What `scores` was last found for.
    StopRule rule
    Py_ssize_t n_words
    double scores[MAX_ROW]  # by number of recalls: the log-probability of making exactly so many


cdef inline StopRule stop_rule(Parameters* p, Py_ssize_t n_items) noexcept nogil:
    cdef double scale = p.stop_probability_scale, of_length
    if p.stopping == LOGISTIC:
        of_length = p.stop_length_slope * log(n_items / TYPICAL_LENGTH)
        return StopRule(0, p.stop_log_odds + of_length, p.stop_output_slope)
    if p.stopping == SUPPORT_RATIO:
        return StopRule(scale, 0, p.stop_probability_growth)
    if p.stopping == POSITIONAL and scale > 0:
        return StopRule(0, log(scale), p.stop_probability_growth)
    return StopRule(0, LOG_ZERO, 0)


cdef inline double progress_after(Parameters* p, Py_ssize_t n_recalls) noexcept nogil:
    return LOG_OUTPUTS[n_recalls] if p.stopping == LOGISTIC else n_recalls


cdef inline double stop_exponent(StopRule* rule, double progress) noexcept nogil:
    return rule.intercept + rule.slope * progress


cdef inline Supports split_support(
    Lists lists, Py_ssize_t index, real* support, real* available
) noexcept nogil:
    cdef const int16_t* first_positions = lists.repeated_words(index)
    cdef Supports split = Supports(0, 0)
    cdef Py_ssize_t i
    for i in range(lists.n_items):
        if first_positions == NULL or first_positions[i] == i + 1:
            split.remaining += support[i] * available[i]
            split.recalled += support[i] * (1 - available[i])
    return split


cdef inline double ratio_exponent(StopRule* rule, Supports split) noexcept nogil:
    """The exponent of the support ratio rule."""
    if split.recalled <= 0:
        return LOG_ZERO
    return stop_exponent(rule, -split.remaining / larger(split.recalled, 1e-140))


cdef inline void stop_probabilities(
    doubles stops, Parameters* p, double* floors, double* exponents, double* n_available,
    Py_ssize_t count,
) noexcept nogil:
    """The arrays are read and written up to the end of a cache line."""
    cdef Py_ssize_t i, size = padded(count, sizeof(double))
    cdef double odds
    if p.stopping == LOGISTIC:
        for i in range(size):
            odds = vector_exp2(-fabs(exponents[i]) * (1 / M_LN2))
            stops[i] = (1 if exponents[i] > 0 else odds) / (1 + odds)
    else:
        for i in range(size):
            stops[i] = floors[i] + vector_exp2(smaller(exponents[i], 0.0) * (1 / M_LN2))
    for i in range(size):
        stops[i] = smaller(stops[i], 1 - EPSILON * n_available[i])


cdef void score_stops(
    Stops* stops, Parameters* p, StopRule* rule, Py_ssize_t n_words, double* exponents,
    Py_ssize_t last, Py_ssize_t n_items,
) noexcept nogil:
    """Fill `stops` from the exponents after 0 to `last` recalls."""
    cdef int k, size = padded(last + 1, sizeof(double))
    cdef double floors[MAX_ROW]
    cdef double n_available[MAX_ROW]
    cdef double chances[MAX_ROW]
    cdef double going_on[MAX_ROW]
    cdef double reached = 0, used_up = 1 - p.allow_repeated_recalls, least
    stops.rule, stops.n_words = rule[0], n_words
    for k in range(size):
        floors[k], n_available[k] = rule.floor, n_words - used_up * k
    for k in range(last + 1, size):
        exponents[k] = 0
    stop_probabilities(chances, p, floors, exponents, n_available, size)
    for k in range(size):
        going_on[k] = M_LN2 * vector_log2(1 - chances[k])
        stops.scores[k] = M_LN2 * vector_log2(chances[k])
    for k in range(last + 1):
        if p.stopping == OBSERVED or k == n_items or n_available[k] == 0:
            stops.scores[k] = 0
        elif chances[k] < 1e-280:
            least = log(rule.floor) if rule.floor > 0 else LOG_ZERO
            stops.scores[k] = larger(exponents[k], least)
        stops.scores[k] += reached
        reached += going_on[k]
