#!/bin/sh
# Applies each file in migrations/ once, in order.
set -eu

psql --quiet -c 'CREATE TABLE IF NOT EXISTS applied (file text PRIMARY KEY)'
for file in migrations/*.sql; do
    [ -z "$(psql -At -c "SELECT 1 FROM applied WHERE file = '$file'")" ] || continue
    psql -v ON_ERROR_STOP=1 --single-transaction -f "$file" -c "INSERT INTO applied VALUES ('$file')"
done
