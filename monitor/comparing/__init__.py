"""Is the challenger better? Two models, or two values of a segment, over one window."""
