"""The values of a sweep's axes."""

import math

import pytest

from kernel_lens_runner.loading.points import cdiv, pow2, shown, steps


def test_a_range_includes_both_ends():
    assert pow2(3, 5) == [8, 16, 32]
    assert steps(10, 30, 10) == [10, 20, 30]


def test_a_fractional_step_reaches_its_end_despite_rounding():
    assert steps(0, 0.3, 0.1) == pytest.approx([0, 0.1, 0.2, 0.3])


@pytest.mark.parametrize("arguments", [(5, 4, 1), (0, 1e12, 1)])
def test_an_empty_or_huge_axis_is_refused(arguments):
    with pytest.raises(ValueError, match="from 1 to 10000 values"):
        steps(*arguments)


def test_cdiv_rounds_up_exactly_beyond_the_range_of_a_double():
    assert [cdiv(8, 4), cdiv(9, 4), cdiv(2**60 + 1, 2)] == [2, 3, 2**59 + 1]


def test_a_value_that_json_cannot_hold_is_shown_as_text():
    assert [shown(each) for each in (2.5, "a", math.inf, math.sin)] == [2.5, "a", "inf", "sin"]
