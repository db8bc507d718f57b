#!/bin/sh
# Sets up a nightly pipeline for the sample invoices, and runs it once. WORKLOAD is the folder test/bench/workload.
set -eu
: "${STORE_ENDPOINT:?}" "${STORE_USER:?}" "${STORE_PASSWORD:?}"

psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 --username="$POSTGRES_USER" --dbname="$POSTGRES_DB" --output=/dev/null \
    --file="$WORKLOAD/model.sql" --file="$WORKLOAD/materialize.sql" --file=- <<'SQL'
\getenv endpoint STORE_ENDPOINT
\getenv user STORE_USER
\getenv password STORE_PASSWORD
CREATE SERVER invoices FOREIGN DATA WRAPPER jsonlake
    OPTIONS (location 's3://invoices/', endpoint :'endpoint', region 'us-east-1');
CREATE USER MAPPING FOR CURRENT_USER SERVER invoices OPTIONS (access_key_id :'user', secret_access_key :'password');

SELECT jsonlake.create_alert('invoice shape', 'invoice_collection', 'schema');
SELECT jsonlake.schedule_load('invoices', '15 2 * * *', 'invoice_collection', 's3://invoices/date=${date}/*.json',
                              first_day => jsonlake.today('invoice_collection') - 7, envelope => true);
CALL jsonlake.run_job('invoices');
SQL
