"""A dbt project as datasets, from the files that dbt leaves in its target folder."""
