"""Ctrl-C reaches only the main thread, and the work on other threads must end with it."""

import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.compute import in_parallel, stop_if_abandoned


def seconds_to_stop(call):
    """How long `call` runs on after Ctrl-C, which comes half a second into it."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT))
    began = time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    return time.monotonic() - began - 0.5


def twenty_seconds(_):
    for _ in range(2000):
        stop_if_abandoned()
        time.sleep(0.01)


def test_nested_work_ends_and_later_work_runs():
    assert seconds_to_stop(lambda: in_parallel(lambda _: in_parallel(twenty_seconds, range(4)), range(4))) < 5
    assert in_parallel(abs, [-1, -2]) == [1, 2]


def test_an_error_is_raised_as_itself_and_ends_the_other_work():
    began = time.monotonic()
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda item: twenty_seconds(item) if item else 1 / item, range(3))
    assert time.monotonic() - began < 5


@pytest.mark.parametrize("long", [{"draws": 50_000}, {"method": "nuts", "warmup": 100_000}], ids=["map", "nuts"])
def test_chains_end(long):
    events = pd.DataFrame({"subject": np.arange(100) % 20, "time": np.linspace(0.1, 9.9, 100), "event": "tick"})
    data, model = cf.read_events(events, outcomes=["tick"], end=10.0), cf.Hawkes(states=1, excitation=False)
    model.fit(data, **long | {"draws": 100, "warmup": 50}).summary()  # compiling cannot be interrupted
    assert seconds_to_stop(lambda: model.fit(data, **long).summary()) < 5


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"draws": 10**8}, "draws"),
        ({"starts": 10**9}, "starts"),
        ({"method": "nuts", "chains": 100}, "chains"),
        ({"target_accept": 1.5}, "target_accept"),
    ],
)
def test_options_past_a_limit_are_refused_before_any_work(keywords, named):
    with pytest.raises(cf.InputError, match=named):
        cf.Hawkes().fit(None, **keywords)
