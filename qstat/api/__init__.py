"""What users call. It sends a table in memory to `qstat.imputation`, and a Dask one to `qstat.partitioned`."""
