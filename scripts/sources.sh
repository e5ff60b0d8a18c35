#!/usr/bin/env bash
# Fetches Debian's source packages of SQLite and Mbed TLS into keyhole's cache, for the vault's
# applications. It needs no root, and leaves apt's own lists alone.
set -euo pipefail

sources=${KEYHOLE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/keyhole}/sources
[ -d "$sources/sqlite" ] && [ -d "$sources/mbedtls" ] && exit

fail() { printf 'sources: %s\n' "$@" >&2; exit 1; }
for tool in apt-get dpkg-source tclsh make; do
  command -v $tool >/dev/null || fail "$tool is missing" \
    "install apt, dpkg-dev, tcl and make; or put SQLite's amalgamation in $sources/sqlite, and Mbed TLS in $sources/mbedtls"
done

mkdir -p "$sources"
sources=$(realpath "$sources")
work=$(mktemp -d "$sources/.fetch-XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p parts lists/partial cache sqlite

# The system's archives, as archives of sources.
shopt -s nullglob
for list in /etc/apt/sources.lis[t] /etc/apt/sources.list.d/*.{list,sources}; do
  sed -E -e 's/^Types:.*/Types: deb-src/' -e '/^deb-src /d' -e 's/^deb /deb-src /' "$list" >"parts/${list##*/}"
done
apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$work/parts"
  -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache")

quietly() { "$@" >log 2>&1 || { cat log >&2; fail "$1 failed"; }; }
echo "sources: fetching sqlite3 and mbedtls into $sources" >&2
"${apt[@]}" update >log 2>&1 || true # other vendors' archives may have no sources
quietly "${apt[@]}" source --download-only sqlite3 mbedtls
quietly dpkg-source --extract sqlite3_*.dsc sqlite3
quietly dpkg-source --extract mbedtls_*.dsc mbedtls
quietly sh -c 'cd sqlite3 && ./configure --disable-tcl && make sqlite3.c && cp sqlite3.c sqlite3.h ../sqlite'
for name in sqlite mbedtls; do
  [ -d "$sources/$name" ] || mv $name "$sources"
done
