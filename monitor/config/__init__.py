"""From a YAML file to validated, frozen settings."""
