"""`python -m tests.surface NAME` records the present surface as a release's."""

import json
import sys
import warnings

import numpy as np

from tests.surface import RELEASED, SECTIONS
from tests.surface.inputs import SAVED
from tests.surface.opened import values_in

(name,) = sys.argv[1:]
path = RELEASED / f"{name}.json"
if path.exists():
    sys.exit(f"{path} exists, and the record of a release is never replaced. Give another name.")
warnings.simplefilter("ignore")

blocks = []
for section, collect in SECTIONS.items():
    print(section, file=sys.stderr)
    lines = (f"    {json.dumps(owner)}: {json.dumps(entry)}" for owner, entry in collect())
    blocks.append(f'  "{section}": {{\n' + ",\n".join(lines) + "\n  }")
values = {
    f"{fit.stem}/{key}": array
    for fit in sorted(SAVED.glob("*.nc"))
    for key, array in values_in(fit).items()
}
RELEASED.mkdir(exist_ok=True)
np.savez_compressed(path.with_suffix(".npz"), **values)
path.write_text("{\n" + ",\n".join(blocks) + "\n}\n", encoding="utf-8")
