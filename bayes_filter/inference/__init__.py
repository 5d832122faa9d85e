"""Arrays in, arrays out. No names, files or clocks.

A belief has its states on the first axis, and may have a batch of beliefs on the second.
"""
