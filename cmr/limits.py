"""Sizes past which input is refused at once, instead of exhausting the machine."""

MAX_LIST_LENGTH = 500
MAX_RESPONSES = 2_000
"""Responses to one list, intrusions and repeats included."""

MAX_SIMULATED_ITEMS = 250_000_000
"""Lists × repeats × list length, in one simulation or one evaluation of a loss."""

MAX_STEPS = 1_000_000
"""Accumulator steps in one competition."""

MAX_FILE_BYTES = 2 * 1024**3

MAX_MAGNITUDE = 1e50
"""Of any parameter or similarity, so that no product of them overflows."""
