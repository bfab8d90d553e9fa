import json
import os
import subprocess
import sys

import pytest

import anarres
from anarres.errors import AnarresError
from anarres.gate.envelope import read_envelope


@pytest.mark.parametrize(
    ("kind", "pieces", "named"),
    [
        ("policy", {}, "`kind`"),
        *(("model", {name: {}}, f"`{name}`") for name in ("env_spec", "env_tags", "env_contracts")),
        *(("env", {name: 1}, f"`{name}`") for name in ("model_spec", "corners", "native_chunk")),
        ("env", {"variant": {}}, "Did you mean `variants`"),
        ("env", {"schema_version": 1}, "`schema_version`"),
        ("model", {"native_chunk": True}, "`native_chunk`"),
        ("model", {"native_chunk": 2.0}, "`native_chunk`"),
        *(("model", {"corners": c}, "`corners`") for c in ([], ["act"], ["predict_batch", "predict"], 3)),
        ("env", {"params": "x" * (4 << 20)}, "4 MiB"),
        ("env", {"params": {1, 2}}, "JSON"),
        ("env", {"params": "\ud800"}, "JSON"),
        ("env", {"params": 10**400}, "JSON"),
    ],
)
def test_a_broken_invariant_is_rejected_by_name(kind, pieces, named):
    with pytest.raises(AnarresError, match=named):
        anarres.build_envelope(kind, pieces)


@pytest.mark.parametrize(
    "stamp", ["2026-13-45T99:99:99Z", "2026-02-30T00:00:00Z", "2026-01-01", "2026-01-01T00:00:00", "", 5]
)
def test_generated_at_must_be_rfc_3339(stamp):
    with pytest.raises(AnarresError, match="generated_at"):
        anarres.build_envelope("env", {}, stamp)


def test_only_nested_keys_are_sorted_and_non_finite_numbers_are_null():
    text = anarres.build_envelope("env", {"params": {"é": float("inf"), "a": 1e-5}}, "2016-12-31T23:59:60Z")
    assert text == (
        '{"schema_version":1,"kind":"env","generated_at":"2016-12-31T23:59:60Z","env_spec":null,'
        '"env_tags":null,"params":{"a":0.00001,"é":null}}'
    )


def read(tmp_path, envelope):
    (tmp_path / "e.json").write_text(json.dumps(envelope))
    return read_envelope(tmp_path / "e.json")


def test_reading_keeps_later_fields_and_exact_floats(tmp_path):
    envelope = {"schema_version": 1, "kind": "env", "later": [3.4028234663852886e38], "params": {"also": 1}}
    assert read(tmp_path, envelope) == envelope


@pytest.mark.parametrize(
    ("envelope", "said"),
    [
        ({"schema_version": 2, "shape": "new"}, "`schema_version` is 2.*Upgrade"),
        ([], "not a describe envelope"),
        ({"schema_version": True, "kind": "env"}, "positive integer"),
        ({"schema_version": 1, "kind": []}, "`kind`"),
        ({"schema_version": 1, "kind": "env", "corners": ["predict"]}, "`corners` belongs to kind `model`"),
        ({"schema_version": 1, "kind": "env", "variants": {"catalog": [{}]}}, r"`variants.catalog\[0\].id`"),
    ],
)
def test_reading_names_the_file_and_the_fault(tmp_path, envelope, said):
    with pytest.raises(AnarresError, match=f"e.json: .*{said}"):
        read(tmp_path, envelope)


def test_a_named_target_is_imported_in_another_process(tmp_path, monkeypatch):
    (tmp_path / "elsewhere.py").write_text("import os\ndef act(observation, pid=os.getpid()): ...")
    monkeypatch.syspath_prepend(tmp_path)
    envelope = anarres.describe("elsewhere:act", kind="model")
    assert envelope["params"]["signature_tier"][1]["default"] != os.getpid()
    assert "elsewhere" not in sys.modules


@pytest.mark.parametrize(
    ("target", "said"), [(len, "kind"), (3, "cannot be described"), ("a b", "MODULE:NAME")]
)
def test_what_cannot_be_described_is_refused(target, said):
    with pytest.raises(AnarresError, match=said):
        anarres.describe(target)


def test_importing_the_package_imports_nothing_else():
    code = "import sys; before = set(sys.modules); import anarres; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["anarres"]


def test_an_instance_with_any_predict_method_is_a_model():
    model = type("Batched", (), {"predict_batch": lambda self, observations: ...})()
    assert anarres.describe(model)["corners"] == ["predict_batch"]


def test_enumerations_that_no_envelope_can_hold_become_badges():
    class Endless:
        enumerate_params = staticmethod(lambda: {"seed": range(2**40)})
        enumerate_variants = staticmethod(lambda: ({"id": str(number)} for number in range(2**40)))

        def make(self): ...

    variants = anarres.describe(Endless)["variants"]
    assert "more than 2,097,152 values of 'seed'" in variants["variations_error"]
    assert "more than 131,072 variants" in variants["catalog_error"]
