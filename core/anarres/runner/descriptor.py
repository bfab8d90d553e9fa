"""What an adapter's descriptor may hold."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from anarres.common.schema import Closed, Text
from anarres_adapters.api.format import EXECUTABLE_PREFIX, Descriptor

AdapterName = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$", max_length=64)]
FormatName = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$", max_length=64)]


def _sorted(names: list[str]) -> list[str]:
    if names != sorted(set(names)):
        raise ValueError("must be sorted and hold no name twice.")
    return names


Names = Annotated[list[Text], AfterValidator(_sorted)]


class DescriptorFile(Closed):
    """What `--anarres-adapter-descriptor` prints."""

    schema_version: Literal["anarres.adapter-descriptor.v1"]
    name: AdapterName
    version: Text
    protocol_version: Literal[2]
    domain: Text
    executable: Text
    profile_schema_versions: Names = Field(min_length=1)
    capabilities: Names = Field(min_length=1)
    measurement_contracts: Names = Field(default_factory=list)
    source_formats: Annotated[list[FormatName], AfterValidator(_sorted)] = Field(default_factory=list)


def descriptor_file(descriptor: Descriptor) -> DescriptorFile:
    """That of a built-in format's executable."""
    return DescriptorFile(
        schema_version="anarres.adapter-descriptor.v1",
        name=descriptor.name,
        version=descriptor.version,
        protocol_version=2,
        domain=descriptor.domain,
        executable=EXECUTABLE_PREFIX + descriptor.name,
        profile_schema_versions=["anarres.environment-profile.v1"],
        capabilities=sorted(descriptor.capabilities),
        source_formats=sorted(descriptor.source_formats),
    )
