"""One audit above the engines. It judges each world by what its engine reports, and fails those that are not right.

| module | holds |
|---|---|
| `auditor` | the Python side, which `Worlds` tells of each call to the engine |
| `passes` | the compiled passes: before a step, around an edit, and after a frame |
| `work` | each body's energy, against the work that was done on it |
| `systems` | the sets of connected bodies, and the energy that each may gain or lose |
| `feedback` | loads that follow the state faster than the steps can |
| `overlaps` | overlaps that are deep or last, and bodies that have crossed another |
| `tables`, `description` | the records, and what the scene and the parameters put in them |
| `springs` | the springs' settings in each rollout |
| `blame` | the body that an engine's own failure is laid to |

A verdict on a body rests only on the bodies that it has been connected to, and on no property of the batch or the arms.
"""
