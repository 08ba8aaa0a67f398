"""The parts of hardware_report. They need only the standard library."""
