"""Where the project and the tests' data are."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
# The samples of each format of saved state, oldest first.
FOLDERS = sorted(DATA.glob("format_*"))
KNOWN = json.loads((DATA / "known_values.json").read_text())
