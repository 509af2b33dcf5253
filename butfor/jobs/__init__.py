"""The work that makes and checks datasets, and the places where it runs.

- Entry points: `generation`, `asking` (whatif), `rendering`, `verifying`, `estimating`, `slurm` and `environment`.
- Before the work: `request` reads the settings, `planning` agrees with the folder, `probe` checks the machine, and
  `selection` runs the filter.
- The work: `shard` builds one, with `drawing` for its pixels, on `workers`; `resuming` skips and retries shards.
- Where: `local`, `dask` and `slurm`, with `parts`, `parcels` and `allocation`.
- Checks: `inspecting` and `promises` read stored arrays, and `reproducing` simulates them again.
"""
