"""The model file: its schema, loading and saving. Nothing else knows YAML."""
