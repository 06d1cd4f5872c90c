"""Finds points that jump away from their series, or are not finite: `rule` in one series, `report` in a run."""
