"""Every row of the table, by name."""

from benchmarks.cases import accumulator, choice, commands, data, fits, peers

CASES = {
    case.name: case
    for module in (accumulator, choice, data, commands, fits, peers)
    for case in module.cases()
}
