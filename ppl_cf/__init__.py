"""Counterfactuals and treatment rules from records of treatments and outcomes over time."""

import lazy_loader

# The public names are listed in __init__.pyi, where editors and type checkers read them. Each is loaded on first use,
# so that the command line starts without JAX or pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
