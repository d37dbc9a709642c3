"""Eager execution. Importing this package makes it the root mode's planner. Internal."""

from oarlock.core.mode import ROOT, TAPE_ONLY
from oarlock.eager.planner import plan_call, plan_node

ROOT.planner = plan_call
TAPE_ONLY.planner = plan_node
