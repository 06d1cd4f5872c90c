"""Runs a module on a machine with no network, from wheels that travel in the checkout's `.wheels` folder.

python -m bench.offline --fetch                       # where there is a network
python -m bench.offline bench.gpu --output gpu.json   # on the other machine
"""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
WHEELS = CHECKOUT / ".wheels"
PACKAGES = (
    "tantivy==0.27.*", "zstandard", "xxhash", "isal", "loky", "cloudpickle",
    "google-re2", "regex", "rtoml", "backports.zstd", "stream-unzip", "stream-inflate", "pycryptodome",
)  # fmt: skip
"""What the GPU's check and tests need beside NumPy, numba-cuda, CuPy, pyarrow, click, rich and pytest."""


def fetch() -> int:
    """For Python 3.12, on this machine's platform."""
    options = "--no-deps", "--only-binary=:all:", "--python-version=3.12", f"--dest={WHEELS}"
    return subprocess.call([sys.executable, "-m", "pip", "download", *options, *PACKAGES])


def run(wheels: Path, module: str, *arguments: str) -> int:
    if not (files := sorted(wheels.glob("*.whl"))):
        sys.exit(f"{wheels} has no wheels; run `python -m bench.offline --fetch` where there is a network")
    with tempfile.TemporaryDirectory() as folder:
        for file in files:
            with zipfile.ZipFile(file) as wheel:
                wheel.extractall(folder)
        path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(CHECKOUT), folder]))
        return subprocess.call(
            [sys.executable, "-m", module, *arguments], env=os.environ | {"PYTHONPATH": path}
        )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(fetch() if sys.argv[1] == "--fetch" else run(WHEELS, *sys.argv[1:]))
