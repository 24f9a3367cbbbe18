#!/usr/bin/env python3
"""Run the example notebook in a real kernel: scripts/with-peers scripts/check_notebook.py build/layerscope"""

import os
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parent.parent


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    os.environ |= {"PYTHONPATH": str(ROOT / "python"), "LAYERSCOPE_PROGRAM": os.path.abspath(sys.argv[1])}
    notebook = nbformat.read(ROOT / "docs/examples/keras_to_repair.ipynb", as_version=4)
    with tempfile.TemporaryDirectory() as scratch:
        NotebookClient(notebook, resources={"metadata": {"path": scratch}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = [output.data.get("text/html", "") for output in outputs if "data" in output]
    if not any("<iframe" in page and "answers get worse" in page for page in pages):
        sys.exit("notebook: no report of a loss was shown")
    print("notebook:", [output.text for output in outputs if output.get("name") == "stdout"][-1].strip())


if __name__ == "__main__":
    main()
