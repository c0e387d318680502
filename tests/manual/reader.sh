# shellcheck shell=bash
# What a reader of the manual has, and does by hand. Each page's examples run after this.
set -euo pipefail
: "${WORLD:?examples name real hosts, so run them under tests/world/enter}"

remove_what_was_made() {
  command sandfork ls --json | jq -r '.[].id' | xargs -r env sandfork rm
  command sandfork snapshot ls --json |
    jq -r '.[] | select(.name // "" | startswith("template-") | not).id' | xargs -r env sandfork snapshot rm
}
remove_what_was_made
trap 'jobs -pr | xargs -r kill; wait; remove_what_was_made' EXIT

# Starts a server, and puts what it prints first in $printed.
in_another_terminal() {
  local file
  file=$(mktemp -p ..)
  command "$@" >"$file" &
  until [[ -s $file ]]; do kill -0 $! && sleep 0.02 || exit 1; done
  printed=$(<"$file")
}

in_another_terminal sandfork-manual model
export CODEX_BASE_URL=$printed CODEX_API_KEY=unused

latest_run() { command sandfork runs ls --json | jq -r '.[-1].id'; }

# The command, with its placeholders filled in.
sandfork() {
  local word words=() status=0
  for word; do
    case $word in
    RUN) word=$(latest_run) ;;
    SNAPSHOT) word=$(jq -rs '.[0].turns[0].snapshot' ".sandfork/runs/$(latest_run)"/*/*/*/result.json) ;;
    ghcr.io/*) word=localhost:5000/${word#*/} ;;
    esac
    words+=("$word")
  done
  case $* in
  view) in_another_terminal sandfork view && curl -fsS -o ../report.html "$printed" ;;
  serve) in_another_terminal sandfork serve && eval "$printed" ;;
  'bench snapshot-restore '*) command sandfork "${words[@]}" --trials 2 ;;
  # A failed attempt is a result.
  'eval '* | 'continue '*) command sandfork "${words[@]}" || (($? == 1)) ;;
  *) command sandfork "${words[@]}" ;;
  esac || status=$?
  ((status == 0)) || exit "$status"
}

# FILE, and its lines.
write() {
  mkdir -p "$(dirname "$1")"
  printf '%s\n' "${@:2}" >"$1"
}

# The text of a block whose first line names its file.
try_toml() {
  local file=${1%%$'\n'*}
  file=${file#'# '}
  write "$file" "$1"
  case $file in
  sandfork.toml) sandfork-manual read ;;
  experiments/*.toml) sandfork-manual read "$(basename "$file" .toml)" ;;
  evals/*/eval.toml) command sandfork eval solver --only "$(basename "${file%/*}")" ;;
  script.toml) sandfork agent codex --script script.toml 'Follow the script' ;;
  *) echo "its first line must name a file that sandfork reads, not: $file" >&2 && exit 1 ;;
  esac
}

# Only configures: building would take as long as building sandfork.
try_cmake() {
  write main.cpp 'int main() {}'
  write CMakeLists.txt 'cmake_minimum_required(VERSION 3.25)' 'project(mine CXX)' \
    'add_executable(my_program main.cpp)' "$1"
  ln -sfn "$TOP" sandfork
  cmake -G Ninja -B ../build --log-level=WARNING
}

# examples/project in that folder, cut down to one attempt at one eval.
copy_example_project() {
  mkdir -p "$1/evals"
  cp -r "$TOP"/examples/project/{experiments,skills,*.toml} "$1"
  cp -r "$TOP/examples/project/evals/fix-parser" "$1/evals"
  sed -i '/^attempts/d' "$1"/experiments/*
}

# A stage defines this again, to check what the examples did.
afterwards() { :; }
