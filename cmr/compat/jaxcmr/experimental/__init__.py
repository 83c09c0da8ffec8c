"""The loss on any function of the recalls."""
