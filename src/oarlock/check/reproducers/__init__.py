"""From a finding to the smallest case that shows it, and a script that needs no checker."""

from oarlock.check.reproducers.investigation import Investigator, Reproduction, investigate

__all__ = ["Investigator", "Reproduction", "investigate"]
