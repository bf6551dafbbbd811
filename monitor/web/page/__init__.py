"""The web page and the offline report. Both come from the store alone."""
