"""Loads `fastforest serve` and its rivals on the loopback interface."""
