"""The fold from problems to checks and verdicts, which every suite of checks shares."""

from anarres_adapters.api.problem import Problem, not_run, passed
from anarres_adapters.checks.fold import CheckRule, Fold

RULES = {
    "builds": CheckRule("source", "error", "it builds", if_unknown="reserve", waivable=False),
    "solved": CheckRule("verifier", "error", "it is solved", "quarantine"),
    "tidy": CheckRule("source", "warning", "it is tidy"),
}


def folded(*problems, waived=()):
    fold = Fold(RULES, problems, waived)
    verdicts = [(each["status"], each["reason"]) for each in map(fold.verdict, "ab")]
    return {check["check_id"]: check for check in fold.checks()}, verdicts


def test_a_check_that_nothing_reported_on_does_not_pass():
    checks, _ = folded(passed("builds"))
    assert [check["status"] for check in checks.values()] == ["pass", "unknown", "unknown"]


def test_the_worst_report_decides_and_each_message_is_given_once():
    checks, verdicts = folded(
        passed("solved", subject="c"),
        Problem("solved", "nearly", "b", severity="warning"),
        Problem("solved", "never", "a", kind="crashed", reproduction="run a"),
        Problem("solved", "never", "d"),
        Problem("tidy", "untidy", "b"),
    )
    assert checks["solved"]["summary"] == "a, d: never; b: nearly"
    assert (checks["solved"]["severity"], checks["solved"]["reproduce"]) == ("error", "run a")
    assert verdicts == [("quarantine", "crashed"), ("sound", "checks_passed")]


def test_a_subject_that_was_not_built_is_not_sound():
    assert folded(*not_run(RULES, "absent", "a"))[1][0] == ("reserve", "builds")


def test_a_waived_failure_warns_unless_the_other_checks_depend_on_it():
    problems = Problem("solved", "never", "a"), Problem("builds", "broken", "b")
    checks, _ = folded(*problems)
    assert checks["solved"]["waivable"] and "waivable" not in checks["builds"]
    checks, verdicts = folded(*problems, waived=["solved", "builds"])
    assert (checks["solved"]["status"], checks["solved"]["severity"]) == ("fail", "warning")
    assert checks["solved"]["summary"] == "(waived) a: never"
    assert verdicts == [("sound", "waived"), ("repair", "builds")]
