"""What an `anarres.toml` may hold."""

import json
import re
from typing import Annotated, Literal
from urllib.parse import parse_qsl

from pydantic import AfterValidator, ConfigDict, Field

from anarres.common.schema import Closed, Text
from anarres.project.source_fields import is_moving, moving
from anarres.runner.descriptor import AdapterName, FormatName

_SECRET_PARAMETER = re.compile(
    r"token|secret|passw|credential|signature|api.?key|access.?key|^(key|sig|auth|pwd)$"
)


def _without_credentials(uri: str) -> str:
    """The messages leave the URI out, since they end up in logs."""
    _, is_remote, rest = uri.partition("://")
    if "\0" in uri:
        raise ValueError("holds a NUL character. Remove it.")
    authority = re.split(r"[/?#]", rest)[0]
    user, has_user, _ = authority.rpartition("@")
    names = [name.lower() for name, _ in parse_qsl(re.sub(r"^[^?#]*[?#]?", "", rest).replace("#", "&"))]
    if is_remote and ((has_user and user != "git") or any(map(_SECRET_PARAMETER.search, names))):
        raise ValueError(
            "holds a credential. Remove it, give it to the adapter through the environment, and replace it "
            "if this file was ever shared."
        )
    return uri


def _immutable(revision: str) -> str:
    if is_moving(revision):
        raise ValueError(moving(revision))
    return revision


class SourceTable(Closed):
    """The native source, which stays authoritative."""

    uri: Annotated[Text, AfterValidator(_without_credentials)] = Field(
        description="A path from this file or, if it holds ://, a URI that the adapter understands."
    )
    revision: Annotated[Text, AfterValidator(_immutable)] = Field(
        description="sha256:HEX, git:COMMIT or pypi:NAME==VERSION. `anarres pin` sets it."
    )
    license: Text = Field(description="The source's licence, best as an SPDX expression.")


class ManifestFile(Closed):
    """The manifest of one environment."""

    model_config = ConfigDict(title="anarres.toml")

    schema_version: Literal["anarres.environment-source.v1"]
    environment_id: Text = Field(description="A stable name, unique in the project.")
    domain: Text = Field(description="The scientific domain, as the adapter's descriptor has it.")
    adapter: AdapterName = Field(description="The adapter that opens the source.")
    adapter_version: Text = Field(description="The adapter's version, exactly.")
    native_format: FormatName = Field(description="One of the adapter's source formats.")
    source: SourceTable


def json_schema() -> str:
    """For editors: `docs/anarres.schema.json`."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | ManifestFile.model_json_schema(), indent=2)
