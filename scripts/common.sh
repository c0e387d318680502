# shellcheck shell=bash
# Functions that the scripts share. Sourcing this file changes to the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

say() { printf '\n== %s\n' "$*" >&2; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Has sudo ask for a password now, and keeps it from asking again while this script runs.
keep_sudo() {
  ((EUID != 0)) || return 0
  sudo true
  while sleep 30 && kill -0 $$ && sudo -nv; do :; done &>/dev/null &
}

# NAME COMMAND...: runs the command under the lock NAME, since the scripts run side by side.
locked() {
  mkdir -p build
  { flock 9 && "${@:2}" 9>&-; } 9>"build/$1.lock"
}

# Runs each function in order, even after one has failed, with its name before each line and its time at the end.
# `in_turn a b | in_turn c` runs two such rows side by side. Nothing goes through that pipe; unlike
# `&`, it lets Ctrl-C reach both.
in_turn() {
  local step start status outcome failed=0
  for step; do
    start=$SECONDS
    set +e
    (set -e && "$step") </dev/null 2>&1 | sed -u "s/^/$step: /" >&2
    status=$?
    set -e
    if ((status == 0)); then outcome=passed; else outcome=FAILED failed=1; fi
    echo "== $step $outcome in $((SECONDS - start)) s" >&2
  done
  return $failed
}

# Installs the named Debian or Ubuntu packages, unless they are installed already.
install_packages() { locked packages install_missing "$@"; }

install_missing() {
  local package missing=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  # A broken third-party source should not stop us; if ours is broken, the install says so.
  as_root apt-get update -qq >&2 || true
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs what building, packaging and running sandfork needs, and the packages that are named.
install_basics() {
  local boost=libboost-dev
  ! grep -q bookworm /etc/os-release || boost=libboost1.81-dev # Debian 12's default Boost is too old.
  install_packages g++ cmake ninja-build ccache pkgconf \
    libarchive-dev $boost libcli11-dev libcurl4-openssl-dev libexpat1-dev libfmt-dev \
    libprotozero-dev libre2-dev libseccomp-dev libssl-dev libtomlplusplus-dev nettle-dev \
    nlohmann-json3-dev zlib1g-dev dpkg-dev file python3-dev python3-venv \
    git uidmap skopeo buildah mmdebstrap debian-archive-keyring ca-certificates "$@"
  # Debian's runc would remove Docker's own packages, which have one too.
  PATH=$PATH:/usr/sbin command -v runc >/dev/null || install_packages runc
}

# shellcheck disable=SC2034  # For the scripts that build the tests.
test_packages=(libgmock-dev libgtest-dev librapidcheck-dev
  bsdutils bzip2 chromium chromium-driver curl dnsmasq-base e2fsprogs fish iproute2 jq openssl procps python3
  python3-selenium python3-websockets tinyproxy-bin xz-utils zsh zstd)

# clang-tidy 22 leaves system headers alone, which makes it five times as fast as 19.
# shellcheck disable=SC2034  # For scripts/lint and scripts/sanitize.
checker_packages=(bubblewrap clang-22 clang-format-19 clang-tidy-22 libclang-rt-22-dev shellcheck)

# Copies the programs to where every user can run them, since a checkout is often private.
stage_programs() {
  staged=$(mktemp -d /var/tmp/sandfork-programs.XXXXXX)
  trap 'rm -rf "$staged"' EXIT
  cp -r build/bin build/libexec "$staged"
  chmod -R a+rX "$staged"
}

# run_as_root and run_as_ordinary_user run one of our programs on a test store, so that the default
# image is built once and the user's own store is left alone. `store=NAME` chooses another test store,
# and `world=tests/world/enter` runs the program in the tests' private network.
# The store's records of remote providers are dropped, since the daemons and mocks of earlier runs are gone.
# shellcheck disable=SC2016  # For the shell of that user to expand.
in_own_store='cd && export SANDFORK_HOME=$HOME/.cache/sandfork-tests$1 &&
  rm -rf "$SANDFORK_HOME/remote" && shift && exec "$@"'

run_as_root() {
  as_root env HOME=~root PATH="$PATH:/usr/sbin" ${world:+"$world"} \
    sh -c "$in_own_store" sh "${store:+-$store}" "${programs:-$PWD/build/bin}/$1" "${@:2}"
}

# The ordinary user is the caller or, if the caller is root, an account that is made for the tests.
# That account gets a PATH without micromamba, so that the image with Debian's Node.js is tested too.
run_as_ordinary_user() {
  local user=sandfork-test path=/usr/bin:/bin folder=$PWD/build/bin
  if ((EUID == 0)); then
    id "$user" &>/dev/null || useradd --create-home --shell /usr/sbin/nologin "$user"
    [[ -v staged ]] || stage_programs
    folder=$staged/bin
  else
    user=$(id -un) path=$PATH
  fi
  local command=(env PATH="$path" sh -c "$in_own_store" sh "${store:+-$store}" "$folder/$1" "${@:2}")
  if ((EUID == 0)) || [[ -v world ]]; then
    as_root ${world:+"$world"} runuser -u "$user" -- "${command[@]}"
  else
    "${command[@]}"
  fi
}
