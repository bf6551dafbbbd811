"""Tells when traffic, output or the flow of labels departs from a model's own past."""
