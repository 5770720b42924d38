"""Times fastforest and its peers side by side: `make race`."""
