"""Starts the guard in a Python that has no .pth file for it, and then runs the real sitecustomize.

Every Python that inherits PYTHONPATH runs this file, so it must be valid Python 2 as well.
"""

# mypy: disable-error-code="import-not-found"
import os
import sys

if sys.version_info >= (3, 6):  # noqa: UP036
    __import__("sandfork_runner_guard")

# The sandbox's own PYTHONPATH is held back if it would replace a module that Python starts with.
folder = os.path.dirname(os.path.abspath(__file__))
held_back = os.environ.get("SANDFORK_PYTHONPATH")
entries = [os.path.abspath(entry) for entry in held_back.split(":")] if held_back else []
while folder in sys.path:
    index = sys.path.index(folder)
    sys.path[index : index + 1] = entries

# Python 2 clears a module that nothing refers to. `site` expects an ImportError if there is no other.
this_module = sys.modules.pop("sitecustomize")
__import__("sitecustomize")
