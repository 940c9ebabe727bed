#!/usr/bin/env bash
# Runs the formatter and the linter of each language over all tracked code.
set -euo pipefail

list_files() { git ls-files --cached --others --exclude-standard -z -- "$@"; }

echo 'Linting shell, Starlark, Protobuf and JavaScript'
list_files run .ci/run '*.sh' | xargs -0 shellcheck --external-sources
list_files WORKSPACE '*/WORKSPACE' '*.bazel' '*.bzl' |
  xargs -0 buildifier -mode=diff -diff_command='diff -u' -lint=warn \
    -warnings=-native-cc-binary,-native-cc-library,-native-cc-test,-native-cc-import,-native-cc-proto,-native-cc-toolchain,-native-cc-toolchain-suite,-native-java-binary,-native-java-import,-native-java-library,-native-java-runtime,-native-java-toolchain
buf lint
buf format --diff --exit-code
PATH=$PWD/tests/interop/node_modules/.bin:$PATH
page=audit-service/console/page
eslint --config tests/interop/eslint.config.js tests/*/*.js "$page"
prettier --log-level warn --check tests/interop tests/{bench,cluster}/*.js "$page"
tsc --noEmit --strict --allowJs --checkJs --target es2023 --module preserve "$page"/app.js

echo 'Linting C++'
list_files '*.cc' '*.h' | xargs -0 dirname | sort | uniq -c |
  awk '$1 > 30 { print $2 " has " $1 " source files; the limit is 30."; failed = 1 } END { exit failed }'
list_files '*.cc' '*.h' | xargs -0 clang-format-19 --dry-run --Werror
bazel query --noshow_progress 'kind(genrule, //proto:all + //audit-service/...)' | xargs bazel build --noshow_progress --show_result=0
list_files '*.cc' | xargs -0 -n 1 -P "$(nproc)" tests/lint/tidy_file.sh
