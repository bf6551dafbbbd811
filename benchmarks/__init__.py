"""Measurements that are too slow, or too dependent on the machine, to be tests."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the `monitor` command does.
