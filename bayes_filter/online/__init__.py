"""The live filter and its sensors' health. It is handed the time, and never asks."""
