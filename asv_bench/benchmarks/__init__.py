"""The asv suite. What it shares with the race and the profiles is in `common`."""
