"""Keeps counts, curves and label delays true to the source at the least cost."""
