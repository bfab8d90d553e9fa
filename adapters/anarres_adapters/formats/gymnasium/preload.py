"""A worker preloads this module, which imports Gymnasium unless that would also import plugins.

Before 1.0, `import gymnasium` imports every package with a `gymnasium.envs` entry point. That must wait for
a call, where the working tree comes before any installed copy and what is read is watched.
"""

import importlib

from anarres_adapters.rollout.gym_env import loads_plugins

if not loads_plugins():
    importlib.import_module("gymnasium")
