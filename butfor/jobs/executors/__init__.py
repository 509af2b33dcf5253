"""Where shards are built: on this machine, on a Dask cluster or under Slurm."""
