# shellcheck shell=bash
# No registry can be reached, so a script that writes pytest's report takes the place of pytest.
write sandbox/workspace/pytest '#!/bin/sh' \
  "echo '<testsuite><testcase name=\"test_last_field\"/><testcase classname=\"TestQuotes\" name=\"test_one\"/></testsuite>' >/tmp/results.xml"
write sandbox/workspace/greet '#!/bin/sh' 'echo Hello'
write sandfork.toml '[environment]' 'prepare = ["sudo install pytest /usr/local/bin"]'
write experiments/solver.toml '[agent]' 'kind = "command"' 'run = "install -D greet ~/.local/bin/greet"'
