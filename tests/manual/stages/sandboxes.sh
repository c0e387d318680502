# shellcheck shell=bash
# Only the sandbox with a time to live is left.
afterwards() { cmp src/app.py copy.py && [[ $(sandfork ls --json | jq length) == 1 ]]; }
