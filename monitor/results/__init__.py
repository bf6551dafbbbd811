"""What the monitor has found, as frozen values. They need no numpy, so commands that only read the store start fast."""
