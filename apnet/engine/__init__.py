"""Runs a point: one AP, the loop over rounds, placement on ranks, and the coordinator."""
