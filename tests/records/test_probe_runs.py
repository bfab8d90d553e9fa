import hashlib
import json
import random
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anarres.common.canonical import digest, to_json
from anarres.errors import AnarresError
from anarres.measure.records import attempt_groups, attempt_lines
from anarres.measure.records.attempt_lines import validate_line
from anarres.measure.records.measure import measure
from anarres.measure.records.qualify import qualify_measurement
from tests.records.specimens import attempt, group, grouped_probe, run_metadata, write_json, write_run

SOUND = [attempt("a", 0, 1.0), attempt("a", 1, 0.0), attempt("é", 0, 0.5), attempt("é", 1, 0.25)]
INVALID = {"infrastructure_valid": False, "loss_admitted": False}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that a few lines already span several blocks and batches."""
    monkeypatch.setattr(attempt_lines, "BLOCK_BYTES", 400)
    monkeypatch.setattr(attempt_groups, "BATCH_BYTES", 800)


def spelled(old, new, line=SOUND[2]):
    text = json.dumps(line).encode()
    assert old in text
    return text.replace(old, new)


def without(key, line=SOUND[2]):
    return {name: value for name, value in line.items() if name != key}


def by_the_book(attempts, size):
    """The format's rules in plain Python: the grouped probe, and the input digest."""
    attempts = sorted(attempts, key=lambda a: (a["task_id"].encode(), a["sample_index"]))
    attempts = [{**a, "reward": None if a["reward"] is None else float(a["reward"])} for a in attempts]
    groups = []
    for start in range(0, len(attempts), size):
        own = attempts[start : start + size]
        valid = all(a["infrastructure_valid"] for a in own)
        rewards, total, mass = [a["reward"] for a in own] if valid else [], 0.0, 0.0
        for reward in rewards:
            total += reward
        for a in own:
            if valid and a["loss_admitted"]:
                mass += abs(a["reward"] - (total - a["reward"]) / (size - 1))
        flags = {key: own[0][key] for key in ("oracle_passed", "noop_passed")}
        tokens = sum(a["generated_action_tokens"] for a in own)
        groups.append(group(own[0]["task_id"], rewards, mass, tokens, infrastructure_valid=valid, **flags))
    lines = hashlib.sha256(b"".join(to_json(a) + b"\n" for a in attempts)).hexdigest()
    covered = {
        "schema_version": "anarres.probe-run.v1",
        "metadata": run_metadata(size),
        "attempt_count": len(attempts),
        "attempts_sha256": f"sha256:{lines}",
    }
    return grouped_probe(groups), digest(covered)


@st.composite
def runs(draw):
    size = draw(st.sampled_from([2, 3, 11]))
    rewards = (
        st.floats(-1e100, 1e100) | st.integers(-(2**70), 2**70) | st.sampled_from([-0.0, 0.0, 1e-6, 1e16])
    )
    ids = st.text(max_size=4).filter(str.strip) | st.sampled_from(
        ['"reward":null', "a\\", "x\n,", "😀", "\uffff"]
    )
    attempts = [attempt("sound", index, index / 7) for index in range(size)]
    for task in draw(st.sets(ids, max_size=4)):
        flags = {"oracle_passed": draw(st.booleans()), "noop_passed": draw(st.integers(0, 3)) == 3}
        for index in range(size):
            changes = draw(
                st.sampled_from([{}] * 8 + [{"loss_admitted": False}, INVALID, {**INVALID, "reward": None}])
            )
            attempts.append({**attempt(task, index, draw(rewards), **flags), **changes})
    return draw(st.permutations(attempts)), size


@settings(max_examples=60)
@given(runs(), st.booleans())
def test_the_fast_reader_agrees_with_the_format_worked_in_plain_python(tmp_path_factory, run, escaped):
    attempts, size = run
    folder = tmp_path_factory.mktemp("run")
    lines = [json.dumps(a, ensure_ascii=escaped, sort_keys=escaped).encode() for a in attempts]
    record = measure(write_run(folder, lines, size))
    grouped, input_digest = by_the_book(attempts, size)
    expected = measure(write_json(folder / "grouped.json", grouped))
    assert record["input_digest"] == input_digest
    assert (record["groups"], record["coordinates"]) == (expected["groups"], expected["coordinates"])


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\n" + text.replace(b"\n", b" \n\n\t\r\n  "),
        lambda text: text.rstrip(),
        lambda text: text.replace(b"\\u00e9", "é".encode()),
        lambda text: text.replace(b"1.0", b"1").replace(b"0.25", b"25e-2"),
        lambda text: text.replace(b'"reward"', b'"rew\\u0061rd"'),
        lambda text: b"\n" * 1000 + text,
    ],
)
def test_a_file_saved_another_way_gives_the_same_record(tmp_path, save):
    lines = [*SOUND, attempt("z", 0), attempt("z", 1, None, **INVALID)]
    clean = measure(write_run(tmp_path, lines))
    path = tmp_path / "attempts.jsonl"
    path.write_bytes(save(path.read_bytes()))
    assert measure(tmp_path) == clean


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        *[(without(key), f"`{key}` is missing") for key in SOUND[2]],
        *[({**SOUND[2], key: None}, f"`{key}`") for key in SOUND[2]],
        (without("reward", {**SOUND[2], **INVALID, "task_id": ',"reward":null'}), "`reward` is missing"),
        (spelled(b"reward", b"rewrad"), "Did you mean `reward`"),
        ({**SOUND[2], "note": None}, "`note` is not a known key"),
        (spelled(b'"reward"', b'"reward": 1, "reward"'), "appears twice"),
        ({**SOUND[2], "schema_version": "v2"}, "`schema_version` must be"),
        ({**SOUND[2], "task_id": 7}, "must be text"),
        ({**SOUND[2], "task_id": " \t\u3000\x85"}, "is blank"),
        ({**SOUND[2], "task_id": "\ud800"}, "valid Unicode"),
        ({**SOUND[2], "sample_index": 0.0}, "whole number"),
        ({**SOUND[2], "sample_index": -1}, "at least 0"),
        ({**SOUND[2], "generated_action_tokens": 2**64}, "at most"),
        ({**SOUND[2], "reward": "0.5"}, "must be a number"),
        ({**SOUND[2], "reward": True}, "must be a number"),
        ({**SOUND[2], "oracle_passed": 1}, "true or false"),
        ({**SOUND[2], "infrastructure_valid": False}, "invalid attempt is admitted"),
        ({**SOUND[2], **INVALID, "reward": float("nan")}, "`NaN` is not JSON"),
        (spelled(b": 0,", b": -0,"), "-0"),
        (spelled(b"0.5", b"1e999"), "finite"),
        (spelled(b"\\u00e9", b"\xe9"), "not UTF-8"),
        (spelled(b', "reward"', b',\n"reward"'), "on its own line"),
        (spelled(b"}", b"") + b"\n} " + json.dumps(SOUND[0]).encode(), "not valid JSON"),
        (json.dumps(SOUND[2]).encode() * 2, "not valid JSON"),
        (json.dumps(SOUND[2]).encode()[:90], "not valid JSON"),
        (b"null", "must be a table"),
        (b'{"reward":' + b"[" * 50_000 + b"]" * 50_000 + b"}", "nested"),
        (b"{" + b" " * 2**21 + b"}", "limit of 1 MiB"),
    ],
    ids=lambda value: str(value)[:40] if isinstance(value, str) else "",
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    with pytest.raises(AnarresError, match=rf"attempts.jsonl:4: .*{cause}"):
        measure(write_run(tmp_path, [SOUND[0], b"", SOUND[1], line, SOUND[3]]))


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([b" "], "holds no attempts"),
        (SOUND[:3], ':3: the task "é" lacks the `sample_index` 1'),
        ([*SOUND, SOUND[0]], ':5: the task "a" repeats the `sample_index` 0 of line 1'),
        ([*SOUND[:3], SOUND[2]], ":4: .* repeats the `sample_index` 0 of line 3"),
        ([*SOUND[:3], attempt("é", 2**63)], f":4: .* has the `sample_index` {2**63}"),
        ([SOUND[0], attempt("a", 1, oracle_passed=False)], ":2: `oracle_passed` differs from line 1"),
        ([attempt("a", 1, noop_passed=True), SOUND[0]], ":1: `noop_passed` differs from line 2"),
        ([attempt("a", i, generated_action_tokens=0) for i in (0, 1)], "has no `generated_action_tokens`"),
        ([attempt("a", i, generated_action_tokens=2**63) for i in (0, 1)], "64 bits"),
        ([attempt("a", i, 1e308) for i in (0, 1)], "overflows"),
        ([b"\r".join(json.dumps(line).encode() for line in SOUND)], "CR alone"),
    ],
)
def test_a_bad_task_is_named(tmp_path, lines, cause):
    with pytest.raises(AnarresError, match=cause):
        measure(write_run(tmp_path, lines))


def test_one_long_task_id_does_not_shrink_every_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(attempt_groups, "BATCH_BYTES", 20_000)
    spell = Mock(wraps=attempt_groups._canonical_lines)
    monkeypatch.setattr(attempt_groups, "_canonical_lines", spell)
    lines = [attempt(task, index) for task in ["5" * 30_000, *map(str, range(100))] for index in (0, 1)]
    assert measure(write_run(tmp_path, lines))["input_digest"] == by_the_book(lines, 2)[1]
    assert spell.call_count < 10


def test_a_vast_group_size_is_refused_without_room_being_made_for_it(tmp_path):
    with pytest.raises(AnarresError, match="lacks the `sample_index` 2"):
        qualify_measurement(write_run(tmp_path, SOUND, group_size=2**63))


def test_the_fast_reader_and_the_model_agree_on_damaged_lines(tmp_path):
    chance, path = random.Random(3), tmp_path / "attempts.jsonl"
    pieces = [b"", b"null", b"\\", b"\xff", b"\0", b"\x0c", b"1e", *(bytes([c]) for c in b'{}[]",:-. 0\t\r')]

    def accepts(read):
        try:
            read()
        except AnarresError:
            return False
        return True

    verdicts = set()
    for _ in range(600):
        line = json.dumps(chance.choice([SOUND[2], attempt("z", 1, None, **INVALID)])).encode()
        at = chance.randrange(len(line))
        line = line[:at] + chance.choice(pieces) + line[at + chance.choice([0, 0, 1, 4]) :]
        line = line.replace(b":-0,", b":0,")  # the one known disagreement, which is refused by its line
        path.write_bytes(line)
        verdict = accepts(lambda: attempt_lines.read_attempt_lines(path))
        assert verdict == accepts(lambda line=line: validate_line(line, path, 1)), line
        verdicts.add(verdict)
    assert verdicts == {True, False}


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (write_run(tmp_path, SOUND) / "attempts.jsonl").open("r+b") as file:
        file.truncate(attempt_lines.MAX_FILE_BYTES + 1)  # sparse, so it takes no room
    with pytest.raises(AnarresError, match="over the limit of 8192 MiB"):
        measure(tmp_path)
