"""From the YAML files to the model."""
