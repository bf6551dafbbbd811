"""Tells you when a production classifier has got worse."""
