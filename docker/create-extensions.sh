#!/bin/sh
# The postgres image runs this once, in a new cluster, with POSTGRES_USER, POSTGRES_DB and PGDATA set.
set -eu

sql() {
    psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 --username="$POSTGRES_USER" --dbname="$POSTGRES_DB" "$@"
}

# Jobs connect through the socket, where the image asks for no password.
sql --tuples-only --no-align >>"$PGDATA/postgresql.conf" <<'SQL'
SELECT format('%s = %L', name, value)
FROM (VALUES ('shared_preload_libraries', 'jsonlake, pg_cron'),
             ('max_locks_per_transaction', '1024'),
             ('cron.database_name', current_database()),
             ('cron.host', split_part(current_setting('unix_socket_directories'), ',', 1))) AS settings(name, value);
SQL
pg_ctl restart --silent --log="$PGDATA/first-start.log"

sql --command='CREATE EXTENSION jsonlake; CREATE EXTENSION pg_cron'
sql --command="SELECT FROM cron.schedule('jsonlake maintenance', '0 3 * * *', 'CALL jsonlake.maintain()')" >/dev/null
