"""The code location that `anarres ui` serves: the project that ANARRES_PROJECT names, else this one."""

import os

import dagster as dg

from dagster_anarres.definitions import build_definitions

defs = build_definitions(os.environ.get("ANARRES_PROJECT", "."), executor=dg.in_process_executor)
