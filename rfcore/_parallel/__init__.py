"""Where work runs: on threads, or on a Dask cluster."""
