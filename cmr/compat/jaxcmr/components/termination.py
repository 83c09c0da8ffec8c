"""The rules for when recall stops."""

from cmr.compat.jaxcmr.components._component import component

PositionalTermination = component(
    "PositionalTermination",
    "Name the stop rule that grows exponentially with the number of recalls.",
)
SupportRatioTermination = component(
    "SupportRatioTermination",
    "Name the stop rule that compares the support of recalled and unrecalled items.",
)
