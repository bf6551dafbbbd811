"""What lies behind a floor's alert: when the fall began, what changed then, and whether a threshold would mend it."""
