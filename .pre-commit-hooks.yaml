- id: catalog-check
  name: catalog check
  description: Check the catalog, its SQL and its indexes in every environment. No data is read.
  entry: catalog check --no-data
  language: python
  # An sql_file may lie anywhere in the project, and a deleted file matches no pattern.
  always_run: true
  pass_filenames: false
