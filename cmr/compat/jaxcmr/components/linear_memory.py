"""The two associative matrices."""

from cmr.compat.jaxcmr.components._component import component

init_mfc = component("init_mfc", "Name the matrix from items to context.")
init_mcf = component("init_mcf", "Name the matrix from context to items.")
