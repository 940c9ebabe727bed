# shellcheck shell=bash disable=SC2034
# Package lists and installation functions for ./run.

BUILD_PACKAGES=(
  bazel-bootstrap g++ pkgconf libabsl-dev libcjose-dev libcli11-dev
  libcurl4-openssl-dev libgrpc++-dev libjansson-dev libmimalloc-dev
  libpg-query-dev libpq-dev libprotobuf-c-dev libprotobuf-dev libre2-dev
  libsimdjson-dev libsqlite3-dev libssl-dev nlohmann-json3-dev
  prometheus-cpp-dev protobuf-compiler tzdata zlib1g-dev
  # Bazel resolves this test dependency before it builds any target.
  libgmock-dev
)
TEST_PACKAGES=(postgresql openssl pgbouncer protobuf-compiler-grpc)
# Debian 12's default Boost is too old for C++20, and it has no pgvector.
if grep -qs '^12\.' /etc/debian_version; then
  BUILD_PACKAGES+=(libboost1.81-dev)
  TEST_PACKAGES+=(postgresql-15-postgis-3)
else
  BUILD_PACKAGES+=(libboost-dev)
  TEST_PACKAGES+=(postgresql-17-postgis-3 postgresql-17-pgvector)
fi
SANITIZER_PACKAGES=(clang-19 libclang-rt-19-dev llvm-19)
CLUSTER_PACKAGES=(haproxy libnss-wrapper)
CHECK_PACKAGES=(clang-format-19 git shellcheck curl jq chromium "${CLUSTER_PACKAGES[@]}")
CONDA_PACKAGES=(
  nodejs=24 buf buildifier clang-22 clang-tools=22
  kubernetes-server kubernetes-client kubernetes-helm etcd
)

install_packages() {
  local package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    echo "./run needs Debian 12 or 13, where it installs: $*" >&2
    return 1
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing from Debian: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs the tools that Debian lacks from conda-forge and adds them to PATH.
install_conda_tools() {
  local prefix=$PWD/.build/tools
  if ! grep -qsxF "${CONDA_PACKAGES[*]}" "$prefix/packages"; then
    if ! command -v micromamba >/dev/null; then
      echo "This command installs Node.js, some linters and Kubernetes from conda-forge." \
        "Install micromamba first." >&2
      return 1
    fi
    micromamba create -y -q -p "$prefix" -c conda-forge "${CONDA_PACKAGES[@]}"
    echo "${CONDA_PACKAGES[*]}" >"$prefix/packages"
  fi
  export PATH=$prefix/bin:$PATH
  npm ci --prefix tests/interop --silent
}
