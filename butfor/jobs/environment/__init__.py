"""A Gymnasium environment over any scene. Importing this package registers it as `butfor-v0`."""

from butfor.errors import import_extra

import_extra("gymnasium", "gym").register("butfor-v0", "butfor.jobs.environment.environment:Environment")
