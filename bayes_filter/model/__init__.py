"""The named model, its sensors, and the model file."""
