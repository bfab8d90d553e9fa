"""OpenEnv: a package with an `openenv.yaml`, met through its live server."""

PACKAGE_FILE = "openenv.yaml"
