"""The parts of bench_torch.py, which hardware_report uses too."""
