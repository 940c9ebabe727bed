# shellcheck shell=bash
# Installs and packages the built programs.

# install_to_prefix PREFIX
install_to_prefix() {
  install -D -m 755 --strip -t "$1/bin" bin/postern bin/postern-*
  install -D -m 644 -t "$1/share/postern" docs/dab-config.schema.json
  install -D -m 644 -t "$1/share/doc/postern" README.md CHANGELOG.md
  install -D -m 644 -t "$1/share/doc/postern/docs" docs/*
}

# Builds a package for the host's Debian release into dist/.
build_deb() {
  local work_directory=.build/deb version depends
  version=$(bin/postern --version | cut -d ' ' -f 2)
  rm -rf "$work_directory" dist
  install -d -m 755 "$work_directory/debian" "$work_directory/root" "$work_directory/root/DEBIAN" dist
  install_to_prefix "$work_directory/root/usr"
  touch "$work_directory/debian/control" # Required by dpkg-shlibdeps.
  depends=$(cd "$work_directory" && dpkg-shlibdeps -O root/usr/bin/* 2>shlibdeps.log)
  cat >"$work_directory/root/DEBIAN/control" <<CONTROL
Package: postern
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The Postern project
Section: database
Priority: optional
Depends: ${depends#*=}, ca-certificates, tzdata
Description: guarded door between AI agents and PostgreSQL
 An MCP server with typed tools and raw SQL under one set of rules, approvals
 for writes, and an audit log.
CONTROL
  dpkg-deb --root-owner-group --build "$work_directory/root" dist
}
