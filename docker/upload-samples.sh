#!/bin/sh
# Generates a part of each of the last seven days' invoices, and puts them in the bucket "invoices" of a MinIO.
set -eu
: "${STORE_ENDPOINT:?}" "${STORE_USER:?}" "${STORE_PASSWORD:?}"

folder=$(mktemp --directory)
trap 'rm -r "$folder"' EXIT
client() { mc --quiet --config-dir "$folder/client" "$@" >/dev/null; }

for age in 7 6 5 4 3 2 1; do
    generate small "$folder/days" --day "$(date --utc --date="$age days ago" +%F)" --percent "${SAMPLE_PERCENT:-5}"
done
printf '%s\n' "$STORE_USER" "$STORE_PASSWORD" | client alias set store "$STORE_ENDPOINT"
client mb --ignore-existing store/invoices
client mirror "$folder/days" store/invoices
