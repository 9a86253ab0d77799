"""A run, step by step. Each finished step is kept, and one that fails after the fit stops no other.

A step's file is named by a fingerprint of all that it depends on: the library, the records as they were read, its own
settings, and the results of the steps that it builds on. So a file that is found is the right one.
"""

import os
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from ppl_cf.api.base import UserFit
from ppl_cf.api.stored import load
from ppl_cf.data.records import EventData
from ppl_cf.data.traces import TraceData
from ppl_cf.diagnostics.finding import finding
from ppl_cf.errors import DataWarning, InputError, RunawayError
from ppl_cf.fitting.options import FitOptions
from ppl_cf.progress import Say, silent
from ppl_cf.storage.atomic import DRAFTS
from ppl_cf.study.fingerprint import fingerprint
from ppl_cf.study.plain import load_plain, save_plain

SHELF = "records-"  # begins the name of the folder for the steps on one set of records


class Format(NamedTuple):
    name: str  # of the file, with a place for the fingerprint
    save: Callable[[Any, Path], None]
    load: Callable[[Path], Any]


PLAIN = Format("step-{}", save_plain, load_plain)
FIT = Format("fit-{}.nc", lambda fit, path: fit.save(path), load)
POLICY_FILE = FIT._replace(name="policy-{}.nc")


def records_key(data: EventData | TraceData) -> str:
    return fingerprint([getattr(data, item.name) for item in fields(data)]).digest


class Steps:
    """With no `folder`, nothing is kept. `fit` comes first, and the other steps build on it."""

    def __init__(self, folder: Path | None = None, say: Say = silent) -> None:
        self.folder, self.say = folder, say
        self.failures: list[str] = []
        self.records: set[str] = set()  # the keys of all the records in this run
        self.computed = 0  # steps that were not found kept
        self._shelf = self._basis = ""

    def fit[FitT: UserFit[Any]](
        self, fit_to: Callable[..., FitT], data: EventData | TraceData, options: FitOptions
    ) -> FitT:
        """The fit with its draws, and then its checks. Without a fit there is no run, so its errors are raised.

        `fit_to` is a model's `fit`, whose fingerprint takes in the model's settings.
        """

        def fit_and_draw() -> FitT:
            fit = fit_to(data, **vars(options))
            self.say("Drawing parameters")
            fit.summary()  # draws are made when first needed
            return fit

        key = records_key(data)
        self.records.add(key)
        self._shelf, self._basis = SHELF + key, fingerprint((fit_to, replace(options, progress=None))).digest
        fit = self._kept(f"Fitting {data.n_subjects:,} subjects", (), fit_and_draw, FIT)
        # By its numbers too, since a lost fit that is made again on another machine may have other draws.
        self._basis += fingerprint(fit.summary().to_csv()).digest
        unchecked = [finding("the checks", "they could not be run", "See the steps that failed.", fail=True)]
        fit.findings = self.run("Checking the fit", (), lambda: fit.findings) or unchecked
        self._basis += repr(fit.findings)
        return fit

    def run[T](self, name: str, settings: object, compute: Callable[[], T], form: Format = PLAIN) -> T | None:
        """What `compute` returns, or None if it fails. `settings` is all that it depends on, besides the fit."""
        with self.attempt(name):
            return self._kept(name, settings, compute, form)
        return None

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """Note any error in `failures`, and go on."""
        try:
            yield
        except (InputError, RunawayError) as error:
            self.failures.append(f"{name} failed: {error}")
        except MemoryError:
            self.failures.append(f"{name} failed: it ran out of memory. Use fewer subjects or draws, or a longer step.")
        except Exception as error:
            self.failures.append(" ".join(f"{name} failed: {type(error).__name__}: {error}".split()))

    def forget_other_records(self) -> None:
        """Records that were corrected or withdrawn must not live on here. Nor must half a file, left by a kill."""
        if self.folder is None:
            return
        for shelf in self.folder.glob(f"{SHELF}*"):
            if shelf.name.removeprefix(SHELF) not in self.records:
                shutil.rmtree(shelf)
        for draft in self.folder.glob(f"{SHELF}*/{DRAFTS}"):
            draft.unlink()

    def _kept[T](self, name: str, settings: object, compute: Callable[[], T], form: Format) -> T:
        file = form.name.format(fingerprint((self._basis, name, settings)).digest)
        path = None if self.folder is None else self.folder / self._shelf / file
        if path is not None and os.path.isfile(path):
            with suppress(InputError):  # a damaged file only means that the step is done again
                kept: T = form.load(path)
                self.say(f"{name} (kept from before)")
                return kept
        self.say(name)
        self.computed += 1
        result = compute()
        if path is not None:
            try:
                form.save(result, path)
            except (InputError, MemoryError) as error:
                message = f"The step {name!r} is done, but could not be kept for another run. {error}"
                warnings.warn(message, DataWarning, stacklevel=2)
        return result
