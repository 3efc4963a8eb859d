"""The course: its data sets, experiments, reference values, ledger and HTML site."""

CURVE_CACHE_VARIABLE = "RFCORE_CURVES"  # the environment variable that holds the cache's path
