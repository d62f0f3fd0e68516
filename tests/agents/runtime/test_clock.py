import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakeoff.agents.runtime.clock import Clock


def clock_with(*requests):
    clock = Clock()
    clock.origin = 0
    for times in requests:
        with clock.request() as request:
            pass
        request.asked, request.served, request.done = times
    return clock


@pytest.mark.parametrize(
    ("requests", "at_ten"),
    [
        ([(1, 4, 5)], 7),
        # Waiting behind the trial's own call is real time; waiting behind another trial is not.
        ([(0, 0, 2), (0, 2, 4)], 10),
        ([(0, 0, 2), (0, 5, 7)], 7),
        ([(1, None, 4)], 7),
        ([(1, None, None)], 1),
    ],
)
def test_the_clock_stands_still_only_while_the_trial_is_held(requests, at_ten):
    assert clock_with(*requests).at(10) == at_ten


@given(st.lists(st.lists(st.integers(0, 20), min_size=3, max_size=3).map(sorted), max_size=6))
def test_it_never_runs_backwards_or_shortens_a_call(requests):
    clock = clock_with(*requests)
    assert all(0 <= clock.at(moment + 1) - clock.at(moment) <= 1 for moment in range(21))
    assert all(clock.at(done) - clock.at(served) == done - served for _, served, done in requests)


def test_a_stall_during_a_call_is_allowed_for_once_the_call_is_answered():
    clock = clock_with()
    with clock.request() as request:
        request.asked = 1
        clock.stalls.append((2, 7))
        assert clock.suspended_s == 0
    request.served, request.done = 1, 8
    assert (clock.at(8), clock.suspended_s, clock.unsure_s) == (8, 5, 5)
