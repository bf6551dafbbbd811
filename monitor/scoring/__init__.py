"""Pure arithmetic: counts in; metrics, intervals, curves and threshold advice out."""
