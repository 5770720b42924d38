"""Flame graphs of the iris grid, from py-spy: `make profile`."""
