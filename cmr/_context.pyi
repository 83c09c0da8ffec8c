PARAMETER_NAMES: tuple[str, ...]
