"""The simulator: plain scalar code, compiled by Numba. It serves replay, simulation and rules."""
