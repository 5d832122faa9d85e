"""The live window of steps, decisions and sensor health. Is handed the time, never asks."""
