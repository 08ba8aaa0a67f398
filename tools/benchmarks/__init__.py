"""The parts of bench_torch.py."""
