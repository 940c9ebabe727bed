#!/usr/bin/env bash
# Runs clang-tidy on one file, unless it has passed with identical input.
set -euo pipefail
file=$1
flags=(-std=c++20 -funsigned-char -DNDEBUG -I. -isystem .build/bazel-bin)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/postern/clang-tidy

key=$({
  clang-tidy --version
  cat .clang-tidy
  g++ -M "${flags[@]}" "$file" | cut -d : -f 2- | tr -d \\\\ | xargs cat
} | sha256sum | cut -c 1-64)
[[ ! -e $cache/$key ]] || exit 0
# Debian's headers, whichever system conda-forge built clang-tidy for.
clang-tidy --quiet "$file" -- "${flags[@]}" --sysroot=/ --gcc-toolchain=/usr \
  2> >(grep -v 'warnings\? generated' >&2)
mkdir -p "$cache"
touch "$cache/$key"
