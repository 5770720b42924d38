"""The cliff map: our lead, and the choice of kernel, as one thing about a model changes."""
