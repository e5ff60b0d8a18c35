#!/usr/bin/env bash
# Packs the tree that `make install` laid out under STAGE/usr into a .deb and a tarball in OUT.
#
#   scripts/dist.sh STAGE OUT
set -euo pipefail
umask 022
stage=$(realpath "$1") out=$(realpath "$2")
version=$("$stage/usr/bin/keyhole" version --short)

# The tarball brings Zydis along, where the binary's search path finds it.
name=keyhole-$version-linux-x86_64
cp -a "$stage/usr" "$stage/$name"
mkdir -p "$stage/$name/lib/keyhole"
ldd "$stage/usr/bin/keyhole" | awk '/libZy/ { print $3 }' | xargs cp -L -t "$stage/$name/lib/keyhole"
for notice in /usr/share/doc/libzy{dis,core}[0-9]*/copyright; do
  cp "$notice" "$stage/$name/lib/keyhole/$(basename "$(dirname "$notice")").copyright"
done
tar -C "$stage" --owner=0 --group=0 --sort=name -czf "$stage/archive" "$name"
mv "$stage/archive" "$out/$name.tar.gz"
rm -r "${stage:?}/$name"

mv "$stage"/usr/share/zsh/{site-functions,vendor-completions} # where Debian's zsh looks under /usr
mkdir "$stage/debian" "$stage/DEBIAN"
touch "$stage/debian/control" # dpkg-shlibdeps insists on one
libraries=$(cd "$stage" && dpkg-shlibdeps -O usr/bin/keyhole 2>/dev/null)
rm -r "$stage/debian"
cp "$stage/usr/share/doc/keyhole/LICENSE" "$stage/usr/share/doc/keyhole/copyright"
cat >"$stage/DEBIAN/control" <<END
Package: keyhole
Version: $version
Architecture: amd64
Maintainer: ${MAINTAINER:-The keyhole project}
Section: devel
Priority: optional
Installed-Size: $(du -sk "$stage/usr" | cut -f1)
Depends: ${libraries#shlibs:Depends=}, gcc, libc6-dev, valgrind, libsodium-dev
Recommends: libssl-dev, libmbedtls-dev, libwolfssl-dev
Suggests: gcc-multilib-sparc64-linux-gnu
Description: workbench for key leakage in real binaries
 keyhole runs x86-64 and Leon3 programs under simulated hardware, finds leaks,
 recovers test keys, applies defences and reports their cost. The binary
 includes Unicorn, and so is under the GNU GPL, version 2.
END
dpkg-deb --root-owner-group -Zgzip --build "$stage" "$out/package.tmp" >/dev/null
mv "$out/package.tmp" "$out/keyhole_${version}_amd64.deb"
printf '%s\n' "$2/$name.tar.gz" "$2/keyhole_${version}_amd64.deb"
