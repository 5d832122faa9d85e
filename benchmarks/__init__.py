"""Each feature beside its fastest peer. Run: scripts/run python -m benchmarks [GROUP...]"""
