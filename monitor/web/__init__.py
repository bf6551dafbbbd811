"""Gauges, probes, the status API and the page."""
