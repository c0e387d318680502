# shellcheck shell=bash
# Functions for the scripts that need Python. Source this file after common.sh.

install_requirements() {
  ! cmp -s python/tests/requirements.txt "$1/requirements.txt" || return 0
  say "Installing python/tests/requirements.txt"
  /usr/bin/python3 -m venv "$1"
  "$1/bin/pip" install --quiet --requirement python/tests/requirements.txt >&2
  cp python/tests/requirements.txt "$1"
}

# After install_basics. Sets $python to one that has python/tests/requirements.txt.
set_up_python() {
  python=${XDG_CACHE_HOME:-$HOME/.cache}/sandfork-python/bin/python
  locked python install_requirements "${python%/bin/python}"
}

# Does the same, and builds the package, for PYTHONPATH=build/python.
build_python() {
  set_up_python
  scripts/build -DSANDFORK_PYTHON=ON -DPython_EXECUTABLE="$python" sandfork sandfork_python
}

# Runs that Python as root, with the package and the command of build/, as run_as_root does.
run_python() {
  programs=/usr/bin run_as_root env PYTHONPATH="$PWD/build/python" PYTHONDONTWRITEBYTECODE=1 \
    PATH="$PWD/build/bin:$PATH:/usr/sbin" "$python" "$@"
}
