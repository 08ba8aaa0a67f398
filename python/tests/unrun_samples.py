"""The manual's samples that test_docs.py leaves out, since they need a download or several processes."""

import re
from pathlib import Path


def unrun_sample(page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    (sample,) = re.findall(r"^```py\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return sample
