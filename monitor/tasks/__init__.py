"""The work behind the one-off commands."""
