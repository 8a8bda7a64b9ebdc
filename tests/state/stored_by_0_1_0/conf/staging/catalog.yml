# Staging reads what production reads, and writes somewhere else.
# Without an `output_root` of its own, `build` would refuse to overwrite production's data.
_catalog:
  extends: prod
  output_root: data/staging
