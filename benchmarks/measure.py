"""`anarres measure` on large probe runs, beside a `json.loads` loop that groups and hashes."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

GROUP_SIZE = 8
MILLION = 1_000_000
LINE = (
    '{"schema_version":"anarres.probe-attempt.v1","task_id":"task-%08d","sample_index":%d,"reward":%s,'
    '"loss_admitted":%s,"generated_action_tokens":%d,"oracle_passed":true,"noop_passed":false,'
    '"infrastructure_valid":%s}\n'
)
METADATA = {
    "schema_version": "anarres.probe-run.v1",
    "environment_id": "benchmark",
    "policy_id": "synthetic",
    "policy_revision": "1",
    "source_license": "CC0-1.0",
    "source_revision": "1",
    "source_uri": "synthetic",
    "probe_contract": {
        "group_size": GROUP_SIZE,
        "temperature": 1.0,
        "max_new_tokens": 512,
        "advantage_estimator": "leave-one-out-unnormalized",
    },
}


def write_run(folder: Path, attempts: int) -> None:
    """Shuffled attempts with rewards of 0 or 1, one in a hundred of them invalid."""
    import numpy as np

    random = np.random.default_rng(0)
    folder.mkdir()
    (folder / "probe.json").write_text(json.dumps(METADATA))
    outcomes = [("null", "false")] + [("1.0", "true")] * 33 + [("0.0", "true")] * 66
    with (folder / "attempts.jsonl").open("w") as file:
        for slots in np.array_split(random.permutation(attempts), 100):
            drawn = random.integers(100, size=len(slots)).tolist()
            tokens = random.integers(1, 512, size=len(slots)).tolist()
            for slot, outcome, count in zip(slots.tolist(), drawn, tokens, strict=True):
                reward, valid = outcomes[outcome]
                file.write(LINE % (*divmod(slot, GROUP_SIZE), reward, valid, count, valid))


def peer(folder: Path) -> None:
    """What one would write by hand. It validates nothing, and makes no record."""
    groups = defaultdict(list)
    with (folder / "attempts.jsonl").open() as file:
        for line in file:
            attempt = json.loads(line)
            groups[attempt["task_id"]].append(attempt)
    hashed = hashlib.sha256()
    for task in sorted(groups):
        for attempt in sorted(groups[task], key=lambda attempt: attempt["sample_index"]):
            hashed.update(json.dumps(attempt, separators=(",", ":")).encode() + b"\n")
    print(f"sha256:{hashed.hexdigest()}")


def timed(*arguments: object) -> tuple[float, float, str]:
    """Seconds, peak GB and output of one whole Python process."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, peak / 1e9, output


def ours(folder: Path, repeats: int) -> tuple[float, float, str]:
    command = ("-m", "anarres_cli", "measure", folder, "-o", folder / "record.json", "--force")
    return min(timed(*command) for _ in range(repeats))


def call(function: str, folder: Path, *more: int) -> tuple[float, float, str]:
    """In a process of its own, so that this one stays small: a child's peak memory starts at its parent's."""
    code = f"import sys, benchmarks.measure as m; m.{function}(m.Path(sys.argv[1]), *{more})"
    return timed("-c", code, folder)


def main() -> None:
    from anarres.common.canonical import digest
    from benchmarks.timing import compile_ours

    compile_ours()
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        call("write_run", small, MILLION)
        peer_seconds, _, peer_hash = min(call("peer", small) for _ in range(2))
        seconds, _, _ = ours(small, 5)
        covered = {
            "schema_version": METADATA["schema_version"],
            "metadata": METADATA,
            "attempt_count": MILLION,
            "attempts_sha256": peer_hash.strip(),
        }
        if json.loads((small / "record.json").read_text())["input_digest"] != digest(covered):
            raise SystemExit("the peer and `measure` disagree on the digest")
        print(
            f"measure, 1,000,000 attempts: {seconds:.2f} s; json.loads loop {peer_seconds:.2f} s; "
            f"{peer_seconds / seconds:.1f}× faster (target 6×)"
        )
        call("write_run", large, 10 * MILLION)
        large_seconds, peak, _ = ours(large, 2)
        print(
            f"measure, 10,000,000 attempts: {large_seconds:.2f} s, {large_seconds / seconds:.1f}× the time "
            f"of one million (target at most 12×); peak {peak:.2f} GB (target under 2 GB)"
        )


if __name__ == "__main__":
    main()
