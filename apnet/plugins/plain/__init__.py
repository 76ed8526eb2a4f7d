"""Runs parts that are written in plain NumPy: checks their arrays, and moves them to lanes."""
