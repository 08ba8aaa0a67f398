"""The scripts name the cause of a bad flag or a missing program. They need no compiler for that."""

import subprocess
import sys
import unittest
from pathlib import Path


def errors_of(script: str, *flags: str) -> str:
    """With no program on the path."""
    command = [sys.executable, "-B", str(Path(__file__).with_name(script)), *flags]
    return subprocess.run(command, env={"PATH": "/absent"}, capture_output=True, text=True).stderr


class Refusals(unittest.TestCase):
    def test_bad_flags(self) -> None:
        for script in ("build.py", "races.py", "remove_barriers.py", "roofline.py"):
            self.assertIn("error: argument --only: missing )", errors_of(script, "--only=("))
        self.assertIn("--jobs must be at least 1", errors_of("build.py", "--jobs=0"))

    def test_a_missing_simulator_is_no_verdict_on_a_kernel(self) -> None:
        for script in ("races.py", "remove_barriers.py"):
            self.assertEqual(errors_of(script), "oclgrind is missing; see docs/gpu-checks.md\n")
