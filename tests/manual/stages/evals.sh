# shellcheck shell=bash
# For both the guide and the reference.
copy_example_project .
fix="sed -i 's/return fields/return [*fields, field]/' fields.py"
write evals/fix-parser/solution/solve.sh "$fix"

# reader.sh runs each eval of a page with the experiment `solver`, which must pass.
write judge.toml '[[reply]]' "say = '{\"reason\": \"It does.\", \"score\": 1}'"
write experiments/solver.toml '[judge]' 'script = "judge.toml"' '[agent]' 'kind = "command"' \
  "run = \"$fix; echo I changed cli.py.\""

afterwards() {
  grep -q 'eval oracle nop' ../page.sh || return 0
  [[ $(jq -j '.verdict + " "' .sandfork/runs/*/{oracle,nop}/fix-parser/1/result.json) == 'passed failed ' ]]
  grep -q '<testsuite' results.xml
}
