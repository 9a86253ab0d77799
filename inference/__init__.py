"""Scripted studies. Run each from the repository's root, as in `python -m inference.calibration`."""
