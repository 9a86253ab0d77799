"""Sepsis cohorts from intensive-care databases. `run.extract` does the work; importing this package loads nothing."""
