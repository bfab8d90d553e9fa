"""A project as a component, for a `defs.yaml`."""

import dagster as dg

from dagster_anarres.definitions import build_definitions


class AnarresComponent(dg.Component, dg.Model, dg.Resolvable):
    """The manifests, qualifications, measurements, records and comparisons of an Anarres project.

    `project` is a path from the folder of `defs.yaml` to any folder of the project. With several `workers`,
    each run is split into that many steps for the executor to place.
    """

    project: str = "."
    workers: int = 1

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return build_definitions(context.path / self.project, workers=self.workers)
