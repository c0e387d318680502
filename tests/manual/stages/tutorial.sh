# shellcheck shell=bash
transcript=$PWD/../transcript
exec >"$transcript"

# Each line of output that the page shows was printed, except the lines that differ between runs.
afterwards() {
  local line
  # shellcheck disable=SC2016  # The backquotes are the page's fences.
  sed -n '/^```text/,/^```$/p' "$TOP/docs/tutorial.md" |
    grep -vE '^(```|\.\.\.|ok |sb-|snap-|http:|Run |EXPERIMENT )|[0-9]ms' |
    while IFS= read -r line; do
      grep -qxF -- "$line" "$transcript" || { echo "not printed: $line" >&2 && exit 1; }
    done
  grep -qE '^my-codex \(scripted\) +2/2 +0 +100% +16% to 100%' "$transcript"
  grep -qE '^nop +0/1' "$transcript"
}
