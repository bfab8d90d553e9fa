import pytest
from pydantic import ValidationError

from anarres.common.schema import Closed, Text, problems, validated
from anarres.errors import AnarresError


class Policy(Closed):
    revision: Text
    tasks: int = 1


class Settings(Closed):
    policies: dict[str, list[Policy] | None]


def test_a_misspelt_key_is_one_problem_with_a_suggestion():
    with pytest.raises(ValidationError) as raised:
        Settings.model_validate({"policies": {"base": [{"revison": "1"}]}})
    assert problems(raised.value, Settings) == [
        (
            ("policies", "base", 0, "revison"),
            "`policies.base[0].revison` is not a known key. Did you mean `revision`?",
        )
    ]


def test_nothing_is_coerced():
    with pytest.raises(AnarresError, match='file: `tasks` must be a whole number, not "4"'):
        validated(Policy, {"revision": "1", "tasks": "4"}, "file")


def test_a_flood_of_problems_is_cut_short():
    with pytest.raises(AnarresError, match="and 90 more problems") as raised:
        validated(Settings, {"policies": {"base": [{}] * 100}}, "file")
    assert len(str(raised.value).splitlines()) == 11
