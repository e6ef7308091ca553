"""Write the `general` encoder."""

import argparse
from pathlib import Path

from dtamer.trainer.export.general.model import MODULE, write_general

parser = argparse.ArgumentParser(f"python -m {MODULE}", description=__doc__)
parser.add_argument("out", type=Path, help="the packaged one is models/general.onnx")
write_general(parser.parse_args().out)
