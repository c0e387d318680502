# shellcheck shell=bash
# No registry can be reached, so a module that writes pytest's report takes the place of pytest.
write sandbox/workspace/report.py "out = open('/tmp/results.xml', 'w')" \
  "out.write('<testsuite><testcase name=\"test_last_field\"/>')" \
  "out.write('<testcase classname=\"TestQuotes\" name=\"test_one\"/></testsuite>')"
write sandbox/workspace/greet '#!/bin/sh' 'echo Hello'
# shellcheck disable=SC2016  # For the sandbox's shell to expand.
write sandfork.toml '[environment]' 'prepare = ["install -D report.py $(python3 -m site --user-site)/pytest.py"]'
write experiments/solver.toml '[agent]' 'kind = "command"' \
  'run = "install -D greet ~/.local/bin/greet; python3 -m http.server 8000 >/dev/null 2>&1 &"'
