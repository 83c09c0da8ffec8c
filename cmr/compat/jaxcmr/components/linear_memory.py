"""The two associative matrices."""

from cmr.compat.jaxcmr.components._component import Component

init_mfc = Component("linear_memory.init_mfc")
init_mcf = Component("linear_memory.init_mcf")
