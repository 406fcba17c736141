# shellcheck shell=bash
# Sourced by the test and benchmark commands: installs the tools that they find missing.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/flowtally
mkdir -p "$cache/bin"
PATH=$PATH:$cache/bin:$cache/python/bin:$cache/compose/bin:$HOME/.cargo/bin:/usr/sbin

has() { command -v "$1" > /dev/null; }

# Installs Debian packages. The servers among them stay stopped: the tests start their own.
apt_install() {
  has apt-get || { echo "please install these, then run this again: $*" >&2; exit 1; }
  echo "installing $*" >&2
  local as_root=(env DEBIAN_FRONTEND=noninteractive RUNLEVEL=1 SYSTEMD_OFFLINE=1)
  [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get -qq update
  "${as_root[@]}" apt-get -qq install -y --no-install-recommends "$@" > /dev/null
}

# need COMMAND:PACKAGE...
need() {
  local pair missing=()
  for pair; do has "${pair%%:*}" || missing+=("${pair#*:}"); done
  [ ${#missing[@]} = 0 ] || apt_install "${missing[@]}"
}

# What builds flowtally and runs a broker.
need_basics() {
  has cargo || { echo "please install Rust with rustup, then run this again" >&2; exit 1; }
  need cc:build-essential c++:build-essential make:make perl:perl git:git \
    javac:default-jdk-headless mvn:maven python3:python3
}

# need_python REQUIREMENT...: installs into an environment of our own.
need_python() {
  if [ ! -x "$cache/python/bin/pip" ]; then
    python3 -c 'import ensurepip' 2> /dev/null || apt_install python3-venv
    python3 -m venv "$cache/python"
  fi
  "$cache/python/bin/pip" install --quiet --disable-pip-version-check "$@"
}

# Provides `docker-compose`, which needs no container engine to check a file.
need_compose() {
  if has docker-compose; then
    return
  elif docker compose version &> /dev/null; then
    printf '#!/bin/sh\nexec docker compose "$@"\n' > "$cache/bin/docker-compose"
    chmod +x "$cache/bin/docker-compose"
  elif has micromamba; then
    micromamba create --quiet --yes --prefix "$cache/compose" --channel conda-forge docker-compose
  else
    apt_install docker-compose
  fi
}

# Provides `goflow2`. Debian 12's Go is too old to build it, but any Go can fetch a newer one as a module.
need_goflow2() {
  local version=v2.2.6 toolchain goroot
  if [ ! -x "$cache/goflow2-$version/goflow2" ]; then
    need go:golang-go update-ca-certificates:ca-certificates
    echo "building goflow2 $version" >&2
    toolchain=golang.org/toolchain@v0.0.1-go1.24.1.$(go env GOHOSTOS)-$(go env GOHOSTARCH)
    go mod download "$toolchain"
    # The files of a module cannot be run where they lie.
    goroot=$(mktemp -d "$cache/go.XXXXXX")
    cp -R "$(go env GOMODCACHE)/$toolchain/." "$goroot"
    chmod -R u+wx "$goroot"
    GOROOT=$goroot GOBIN=$cache/goflow2-$version CGO_ENABLED=0 \
      "$goroot/bin/go" install "github.com/netsampler/goflow2/v2/cmd/goflow2@$version"
    rm -rf "$goroot"
  fi
  ln -sf "$cache/goflow2-$version/goflow2" "$cache/bin/goflow2"
}

# Builds the released commit, from which the tests upgrade, and sets $FLOWTALLY_TEST_RELEASED to its binary.
need_released() {
  local commit=8626293 source
  export FLOWTALLY_TEST_RELEASED=$cache/released-$commit/flowtally
  [ ! -x "$FLOWTALLY_TEST_RELEASED" ] || return 0
  git cat-file -e "$commit" || { echo "please fetch the history, which has the released commit $commit" >&2; exit 1; }
  echo "building the released commit $commit" >&2
  source=$(mktemp -d "$cache/source.XXXXXX")
  git archive "$commit" | tar -x -C "$source"
  # Under a name of its own it can share our target folder, and so the compiled dependencies, without replacing our
  # build. It is built for a test, because that picks the dependencies' features as our own tests do.
  sed -i 's/^name = "flowtally"$/name = "released"/' "$source/Cargo.toml" "$source/Cargo.lock"
  printf '[lib]\nname = "flowtally"\n' >> "$source/Cargo.toml"
  local target=${CARGO_TARGET_DIR:-target}
  cargo test --locked --no-run --test layers --manifest-path "$source/Cargo.toml" --target-dir "$target"
  install -D "$target/debug/released" "$FLOWTALLY_TEST_RELEASED.part"
  mv "$FLOWTALLY_TEST_RELEASED.part" "$FLOWTALLY_TEST_RELEASED"
  rm -rf "$source"
}

# Starts a broker on a free port and sets $brokers. When the shell exits, it ends with all others started from here.
start_broker() {
  KAFKA_DATA=$(mktemp -d)
  export KAFKA_DATA
  trap 'scripts/kafka remove; rm -rf "$KAFKA_DATA"' EXIT
  trap 'exit 130' INT TERM
  local port=$((10000 + RANDOM % 4000 * 2))
  while (: < "/dev/tcp/127.0.0.1/$port" || : < "/dev/tcp/127.0.0.1/$((port + 1))") 2> /dev/null; do
    port=$((port + 2))
  done
  scripts/kafka start "$port"
  # shellcheck disable=SC2034 # read by the caller
  brokers=127.0.0.1:$port
}
