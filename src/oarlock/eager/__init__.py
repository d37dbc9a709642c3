"""Eager execution. Importing this package makes it the root mode's planner. Internal."""

from oarlock.core.mode import ROOT
from oarlock.eager.planner import plan_call

ROOT.planner = plan_call
