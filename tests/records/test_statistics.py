import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anarres.common.canonical import digest
from anarres.errors import AnarresError
from anarres.measure import statistics
from anarres.measure.attributes import unpack_outcomes
from anarres.measure.records.profile import make_profile
from tests.records.specimens import attempts_table, profile_input

NAN = math.nan


def measured(rewards, costs=10.0):
    found = statistics.coordinates(attempts_table(rewards, costs), reward_unit="reward", cost_unit="steps")
    return {coordinate["name"]: coordinate for coordinate in found}


def values(rewards, costs=10.0):
    return {name: coordinate["value"] for name, coordinate in measured(rewards, costs).items()}


def test_values_follow_the_definitions():
    assert values([[1, 0, 1, 0], [1, 1, 1, 0], [1, 1, 1, 1]]) == pytest.approx(
        {
            "mean_return": 0.75,
            "signal_density": 1000 * (8 / 3 + 2) / 120,
            "effective_coverage": (8 / 3 + 2) ** 2 / (64 / 9 + 4) / 3,
            "mixed_task_share": 2 / 3,
            "mean_cost": 10,
            "invalid_share": 0,
        }
    )


def test_an_invalid_attempt_is_not_a_reward_of_zero():
    found = values([[5, 5, NAN], [5, 5, 5]], [[1, 1, 900], [1, 1, 1]])
    assert (found["mean_return"], found["signal_density"], found["mean_cost"]) == (5, 0, 1)
    assert found["invalid_share"] == 1 / 6


def test_an_unknown_cost_is_not_a_cost_of_zero():
    found = values([[1, 0], [1, 0]], [[10, 10], [10, NAN]])
    assert (found["mean_cost"], found["signal_density"]) == (10, 100)
    assert not {"mean_cost", "signal_density"} & values([[1, 0], [1, 0]], NAN).keys()


def test_with_no_valid_attempt_only_the_invalid_share_is_given():
    assert values([[NAN, NAN], [NAN, NAN]]) == {"invalid_share": 1}


def test_equal_rewards_have_no_signal_whatever_their_sum_rounds_to():
    found = values([[0.1] * 7, [0.7] * 7])
    assert found["signal_density"] == found["effective_coverage"] == 0


@pytest.mark.parametrize("reward", [0, 1, 0.1, -200])
def test_no_interval_has_zero_width_when_all_attempts_agree(reward):
    for coordinate in measured(np.full((16, 4), reward)).values():
        assert coordinate["uncertainty"]["upper"] - coordinate["uncertainty"]["lower"] > 0.1


def test_one_task_claims_nothing_about_others():
    found = measured([[3, 8, 5]])
    assert "uncertainty" not in found["mean_return"]
    assert [found["mixed_task_share"]["uncertainty"][end] for end in ("lower", "upper")] == [0, 1]


def test_more_attempts_at_the_same_tasks_do_not_narrow_the_spread_between_tasks():
    tasks = np.arange(20.0)[:, None]
    few, many = (measured(np.repeat(tasks, size, axis=1))["mean_return"]["uncertainty"] for size in (2, 200))
    assert few == pytest.approx(many)
    assert few["upper"] == pytest.approx(9.5 + 2.0930 * math.sqrt(35 / 20), abs=1e-3)


def test_results_are_fixed_to_the_bit_in_any_order_of_rows():
    rewards = np.sqrt(np.arange(240.0) * 7 % 31).reshape(30, 8) - 2
    table = attempts_table(rewards, np.arange(240).reshape(30, 8) % 13 + 1)
    shuffled = table.take(np.random.default_rng(1).permutation(240))
    assert profile_input(table=shuffled) == profile_input(table=table)
    # Stored records carry these bits: a change here needs a new revision of the definitions.
    assert (
        digest(profile_input(table=table))
        == "sha256:a88c5bd86e95bb26dfaaeda944c19d41879198ba3d2584cb79e340404e0fcd7f"
    )


def test_the_attempts_digest_sees_every_standard_column():
    tables = [
        attempts_table([[1, 0]]),
        attempts_table([[0, 1]]),
        attempts_table([[1], [0]]),
        attempts_table([[1, NAN]]),
        attempts_table([[1, 0]], 0),
        attempts_table([[1, 0]], NAN),
    ]
    assert len(set(map(statistics.attempts_digest, tables))) == len(tables)


def test_a_formats_own_coordinate_is_a_mean_over_valid_attempts():
    table = attempts_table([[2, NAN], [3, 4]], success=[True, True, False, True], unset=[NAN] * 4)
    found = statistics.column_coordinate(table, "success", name="success_rate", unit="share of attempts")
    assert (found["value"], found["uncertainty"]["upper"]) == (2 / 3, 1)
    assert statistics.column_coordinate(table, "unset", name="unset", unit="share") is None


def test_task_outcomes_stay_small_and_keep_both_ends():
    text = statistics.task_outcomes(attempts_table(np.arange(2000).reshape(1000, 2)))
    count, outcomes = unpack_outcomes(text)
    assert (count, outcomes[0], outcomes[-1]) == (1000, (0, 0.5, 1), (1998, 1998.5, 1999))
    assert len(text) < 2000


def test_overflow_is_an_error():
    with pytest.raises(AnarresError, match="overflows"):
        measured([[1.7e308, 1.7e308], [0, 1]])


_REWARDS = st.floats(-1e200, 1e200) | st.sampled_from([NAN, 0.0, 1.0])


@given(
    st.lists(st.lists(_REWARDS, min_size=3, max_size=3), min_size=1, max_size=6), st.sampled_from([0, 7, NAN])
)
def test_any_attempts_make_a_valid_profile(rewards, cost):
    assert make_profile(profile_input(table=attempts_table(rewards, cost)))["ready"]
