"""The robomimic format."""

import os
from typing import TYPE_CHECKING, Any

from anarres_adapters.api.format import Descriptor, Format
from anarres_adapters.api.protocol import DescribeRequest, Gathered, Session, Source
from anarres_adapters.common import modules
from anarres_adapters.common.errors import AnarresError

if TYPE_CHECKING:
    from anarres_adapters.api.drift import DriftRules
    from anarres_adapters.api.measuring import Prober, Qualifier

_SUFFIXES = (".hdf5", ".h5")


class RobomimicFormat(Format):
    descriptor = Descriptor("robomimic", version="1", domain="robotics", source_formats=("robomimic-hdf5",))
    # Where hdf5plugin is installed, importing it adds Blosc, Zstandard and other filters to h5py.
    preload = ("h5py", "hdf5plugin")

    def locate(self, uri: str, folder: str) -> Source:
        """The source is the file even when the URI names its folder, whose digest omits what git ignores."""
        if "://" in uri:
            raise AnarresError(f"`{uri}` is not a robomimic source. Give the path of a local HDF5 file.")
        path = os.path.normpath(os.path.join(folder, uri))
        if os.path.isdir(path):
            path = _only_dataset(path)
        return Source(uri=uri, path=path, module=None, name=None, import_roots=[modules.import_root(folder)])

    def missing_packages(self, python: str) -> list[str]:
        from anarres_adapters.common.requirements import is_installed
        from anarres_adapters.formats.robomimic.dialects import SIMULATOR

        needed = {
            "h5py": ("the dataset cannot be read", "h5py"),
            "robosuite": ("demos are not replayed and no policy can be probed", SIMULATOR),
        }
        return [
            f"{name} is not among the packages of {python}. Without it {loss}: pip install {requirements}"
            for name, (loss, requirements) in needed.items()
            if not is_installed(name, python)
        ]

    def describe(self, session: Session, request: DescribeRequest) -> Gathered:
        from anarres_adapters.formats.robomimic.describe import describe

        return describe(session, request)

    def drift_rules(self) -> "DriftRules":
        from anarres_adapters.formats.robomimic.drift import DRIFT

        return DRIFT

    def qualifier(self) -> "Qualifier[Any]":
        from anarres_adapters.formats.robomimic.dataset import QUALIFIER

        return QUALIFIER

    def prober(self) -> "Prober[Any]":
        from anarres_adapters.formats.robomimic.dataset import PROBER

        return PROBER


def _only_dataset(folder: str) -> str:
    names = sorted(name for name in os.listdir(folder) if name.lower().endswith(_SUFFIXES))
    names = [name for name in names if not name.startswith(".")]  # macOS leaves `._NAME` on other disks
    if len(names) == 1:
        return os.path.join(folder, names[0])
    held = f"several datasets ({', '.join(names[:8])})" if names else "no .hdf5 or .h5 file"
    raise AnarresError(
        f"the folder `{os.path.basename(folder)}` holds {held}. "
        "Name the dataset as the uri (`anarres init --uri`)."
    )


FORMAT = RobomimicFormat()
