"""The parts that `make_factory` takes. Each names a piece of the compiled `LuceCMR`."""
