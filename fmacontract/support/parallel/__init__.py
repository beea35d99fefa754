"""Running tasks in processes that can be killed: on this machine, in shards, or on a Dask cluster."""
