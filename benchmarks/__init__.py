"""Speed and memory beside a peer. Run one as `python -m benchmarks.NAME`."""
