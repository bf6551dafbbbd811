"""Reads and keeps what signals and estimates rest on, which is the present and the weeks before it."""
