"""A stop probability that grows exponentially with the number of recalls."""

from cmr.compat.jaxcmr.components._component import Component

PositionalTermination = Component("termination.PositionalTermination")
