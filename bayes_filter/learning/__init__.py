"""Learn a model from data, and score one. Free functions that return a model."""
