"""The command line. Heavy imports wait until a command needs them, so that help comes at once."""

import argparse
import io
import os
import shutil
import sys
import textwrap
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from ppl_cf.errors import DataWarning, FitWarning, InputError, RunawayError
from ppl_cf.extract.settings import DATABASES, Settings
from ppl_cf.study.job import Outcome

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"ppl-cf: {message}. See `{self.prog} --help`.\n")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="ppl-cf", description="Counterfactuals and treatment rules from records over time.")
    parser.add_argument("--version", action="version", version=f"ppl-cf {version('ppl-cf')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(name: str, action: Callable[[argparse.Namespace], int], purpose: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        sub.set_defaults(action=action)
        return sub

    demo = command("demo", _demo, "run the whole job on a simulated ward, and show the truth beside the estimates")
    demo.add_argument("--out", type=_path, default="results/demo", metavar="DIR", help="default: %(default)s")
    demo.add_argument("--subjects", type=int, default=200, metavar="N", help="default: %(default)s")
    demo.add_argument("--seed", type=int, default=0, metavar="N", help="of the simulated ward")

    init = command("init", _init, "look at a table, and write a study file to start from")
    init.add_argument("table", type=_path, metavar="TABLE")
    init.add_argument("--out", type=_path, default="study.toml", metavar="FILE", help="default: %(default)s")
    init.add_argument("--encoding", default="utf-8", help="of the table; default: %(default)s")

    run = command("run", _run, "run a study file, and write its tables, plots and report")
    run.add_argument("study", type=_path, metavar="STUDY.toml")
    run.add_argument("--out", type=_path, default="results", metavar="DIR", help="default: %(default)s")
    run.add_argument("--check", action="store_true", help="check the study, its data and --out, and fit nothing")

    extract = command("extract", _extract, "turn an ICU database into a sepsis cohort and a study file")
    extract.add_argument("database", choices=DATABASES)
    extract.add_argument("folder", type=_path, metavar="FOLDER")
    extract.add_argument("--out", type=_path, required=True, metavar="DIR")
    cohorts = "creatinine is for measured values, from MIMIC; default: %(default)s"
    extract.add_argument("--cohort", choices=("sepsis", "creatinine"), default="sepsis", help=cohorts)
    for item in fields(Settings):
        flag, meaning = f"--{item.name.replace('_', '-')}", f"{item.metadata['help']}; default: {item.default:g}"
        kind = int if item.type is int else float
        extract.add_argument(flag, type=kind, default=item.default, metavar="N", help=meaning)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if "action" not in options:
        parser.print_help()
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal lacks must not cost the result
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)  # results carry these themselves
        warnings.simplefilter("default", DataWarning)
        warnings.showwarning = lambda message, *_, **__: _complain(f"note: {message}")
        try:
            return int(options.action(options))
        except (InputError, OSError) as error:
            _complain(error)
            return BAD_INPUT
        except (RunawayError, MemoryError) as error:
            _complain(str(error) or "Out of memory. Use fewer subjects or draws, or a longer step.")
            return FAILED
        except KeyboardInterrupt:
            _complain("Stopped. Run it again to go on." if options.action in (_run, _demo) else "Stopped.")
            return INTERRUPTED


def _complain(message: object) -> None:
    print("ppl-cf:", *str(message).split(), file=sys.stderr)


def _show(text: str) -> None:
    width = min(shutil.get_terminal_size((120, 24)).columns, 120)
    for line in text.splitlines():
        print(textwrap.fill(line, width, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False))


class _Clock:
    """Says each step as it begins."""

    def __init__(self) -> None:
        self.began = time.monotonic()

    def __call__(self, step: str) -> None:
        print(f"[{time.monotonic() - self.began:4.0f} s] {step}", file=sys.stderr, flush=True)


def _keep_compiled_code() -> None:
    """Through the environment, before JAX is imported, so that a sweep's workers share the cache too."""
    from platformdirs import user_cache_path

    folder = user_cache_path("ppl-cf") / "jax"
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:
            return  # with no place for a cache, every run compiles
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")


def _demo(options: argparse.Namespace) -> int:
    say = _Clock()
    _keep_compiled_code()
    from ppl_cf.study.demo import run_demo

    return _finish(run_demo(options.out, options.subjects, options.seed, say), options.out)


def _run(options: argparse.Namespace) -> int:
    say = _Clock()
    _keep_compiled_code()
    from ppl_cf.study.run import check_folder, prepare, run_study

    if options.check:
        job = prepare(options.study)
        check_folder(job, options.out)
        _show(f"{job.description}\nThe study is ready to run.")
        return 0
    return _finish(run_study(options.study, options.out, say), options.out)


def _finish(outcome: Outcome, out: Path) -> int:
    from ppl_cf.study.folder import WORK

    _show(outcome.text)
    report = out / "report.html"
    print(f"\nThe results are in {out}." + (f" Start with {report}" if report.name in outcome.files else ""))
    print(f"Before you share that folder: the records are in {WORK}, and in any fit.nc.")
    return 0 if outcome.complete else FAILED


def _init(options: argparse.Namespace) -> int:
    from contextlib import chdir

    from ppl_cf.data.describe import starter_study

    out, home = options.out, options.out.resolve().parent
    if out.exists():
        raise InputError(f"{out} exists already. Name another file with --out.")
    if not options.table.exists():
        raise InputError(f"There is no file {options.table}.")
    table = options.table if options.table.is_absolute() else os.path.relpath(options.table.resolve(), home)
    home.mkdir(parents=True, exist_ok=True)
    with chdir(home):  # a study's paths start from its own folder
        text = starter_study(table, encoding=options.encoding)
    out.write_text(text, encoding="utf-8")
    print(f"Wrote {out}. Check the roles that it proposes, then: ppl-cf run {out}")
    return 0


def _extract(options: argparse.Namespace) -> int:
    settings = Settings(**{item.name: getattr(options, item.name) for item in fields(Settings)})
    from ppl_cf.extract.creatinine import extract_creatinine
    from ppl_cf.extract.run import extract

    write = extract if options.cohort == "sepsis" else extract_creatinine
    print(write(options.database, options.folder, options.out, settings).to_string(index=False))
    print(f"\nThe cohort is in {options.out}. Next: ppl-cf run {options.out / 'study.toml'}")
    return 0
