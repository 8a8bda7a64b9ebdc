# An environment lists only what differs from the base. Choose it with `-e prod`.
_catalog:
  # A real one might say `data_root: s3://bucket/shop`. This one stays on disk, to run anywhere.
  output_root: data/prod

# An entry with a `type` changes how the dataset is stored. Its documentation and code carry over.
product_performance:
  type: parquet
  filepath: data/marts/product_performance.parquet

transforms:
  predict:
    params: {horizon: 6}
