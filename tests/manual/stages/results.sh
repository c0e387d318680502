# shellcheck shell=bash
copy_example_project .
sandfork eval --baseline no-skill --script script.toml

afterwards() {
  grep -q with-skill report.html
  grep -q '<testsuite' results.xml
  jq -e '.experiments | length == 2' results.json
}
