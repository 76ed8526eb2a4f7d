"""Scores against the truth, the tallies that add them up, and their intervals."""
