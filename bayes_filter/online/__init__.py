"""The live filter and its sensors' health. It is handed the time, and never asks.

A message goes to a `tracker`. `clocks` gives its age, and `history` keeps it in its step.
`step` does the arithmetic, `watchdog` finds what is stale, and `answers` gives the decisions.
"""
