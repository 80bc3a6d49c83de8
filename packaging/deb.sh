#!/bin/sh
# deb.sh WORK VERSION OUT: makes a package in the folder OUT of what is installed under WORK/debian/streamc.
# DEBFULLNAME and DEBEMAIL name its maintainer, and SOURCE_DATE_EPOCH gives its date.
set -eu
umask 022

# The project has no address. Debian's format needs one, so the default is in a domain that is reserved for examples.
maintainer="${DEBFULLNAME:-The streamc authors} <${DEBEMAIL:-streamc@example.org}>"

# The date of the last commit, or outside git that of the list of changes, makes the same source give the same package.
here=$(dirname "$0")
: "${SOURCE_DATE_EPOCH:=$(git -C "$here" log -1 --format=%ct 2> /dev/null || date -r "$here/../CHANGELOG.md" +%s)}"
export SOURCE_DATE_EPOCH

version=$2
out=$(cd "$3" && pwd)
cd "$1"
root=debian/streamc
doc=$root/usr/share/doc/streamc
library=$(find "$root/usr/lib" -name 'libstreamc.so.*')
abi=${library##*.}

strip -R .comment -R .note "$root/usr/bin/streamc"
strip -R .comment -R .note --strip-unneeded "$library"
strip -R .comment -R .note --strip-debug --enable-deterministic-archives "${library%/*}"/*.a
gzip -9n "$root/usr/share/man/man1/streamc.1"

gzip -9n > "$doc/changelog.gz" <<END
streamc ($version) unstable; urgency=medium

  * Release $version. CHANGELOG.md, in this folder, says what has changed.

 -- $maintainer  $(date -u -R -d "@$SOURCE_DATE_EPOCH")
END

# LLVM, CaDiCaL and jansson are linked in statically, so their notices go with the binary.
for package in llvm-19 libcadical-dev libjansson4; do
    cp "/usr/share/doc/$package/copyright" "$doc/copyright.$package"
done

# These give a package that links libstreamc its dependency on this one.
mkdir "$root/DEBIAN"
echo "libstreamc $abi streamc (>= $version)" > "$root/DEBIAN/shlibs"
echo 'activate-noawait ldconfig' > "$root/DEBIAN/triggers"

# dpkg-shlibdeps finds the packages of the libraries that the binaries load. It wants a control file to exist.
echo 'Source: streamc' > debian/control
libraries=$(dpkg-shlibdeps -O "$root/usr/bin/streamc" "$library")

# binutils has the linker that --emit so calls. A C compiler links objects, libclang and isl are loaded to read C
# sources, and examples/run needs NumPy.
cat > "$root/DEBIAN/control" <<END
Package: streamc
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: $maintainer
Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f1)
Depends: ${libraries#shlibs:Depends=}, binutils
Recommends: gcc | c-compiler, libc6-dev, libclang1-19, libclang-common-19-dev, libisl23
Suggests: bash-completion, cmake, pkgconf, python3-numpy
Section: devel
Priority: optional
Description: stream compiler for VLIW machines and native code
 streamc schedules kernels of a KernelC-like language onto a VLIW machine that
 a file describes, explains the schedule, simulates the microcode, and compiles
 the same source through LLVM. All engines give the same bits.
 .
 This package has the command, the libraries with their headers and their files
 for CMake and pkg-config, the manual and the examples.
END
(cd "$root" && find usr -type f -exec md5sum {} + | LC_ALL=C sort -k2 > DEBIAN/md5sums)
dpkg-deb --root-owner-group --build "$root" "$out"
