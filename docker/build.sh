#!/bin/sh
# Builds in the current folder. Puts the files to install under RESULT/files, and lists the Debian packages that they
# need in RESULT/packages.
set -eu
result=${1:?usage: build.sh RESULT}

make --silent --jobs="$(nproc)" --file="$(realpath "$(dirname "$0")/../Makefile")" DESTDIR="$result/files" install generate

libraries=$(objdump --private-headers jsonlake.so | awk '$1 == "NEEDED" { print $2 }')
for library in $libraries; do
    dpkg-query --search "/usr/lib/$(cc -print-multiarch)/$library" 2>/dev/null ||
        dpkg-query --search "/lib/$(cc -print-multiarch)/$library"
done >"$result/owners"
cut -d: -f1 "$result/owners" | sort -u >"$result/packages"
