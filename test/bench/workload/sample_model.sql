-- Views of the public samples. They use only PostgreSQL's own operators, so both systems run the same text.

CREATE VIEW encounter_view AS
SELECT data #>> '{class,code}'                  AS class,
       data #>> '{subject,reference}'           AS patient,
       data #>> '{serviceProvider,display}'     AS provider,
       (data #>> '{period,start}')::timestamptz AS started,
       (data #>> '{period,end}')::timestamptz   AS ended
FROM encounters;

CREATE VIEW encounter_reason_view AS
SELECT e.data #>> '{subject,reference}' AS patient, coding ->> 'code' AS code, coding ->> 'display' AS reason
FROM encounters e,
     jsonb_array_elements(e.data -> 'reasonCode') AS reason,
     jsonb_array_elements(reason -> 'coding') AS coding;

CREATE VIEW earthquake_view AS
SELECT to_timestamp((data -> 'properties' ->> 'time')::bigint / 1000) AS happened,
       data -> 'properties' ->> 'type'                                AS kind,
       (data -> 'properties' ->> 'mag')::numeric                      AS magnitude,
       (data -> 'geometry' -> 'coordinates' ->> 2)::numeric           AS depth
FROM earthquakes;

CREATE VIEW match_view AS
SELECT m.*
FROM matches,
     jsonb_to_record(data) AS m(date date, division text, home_team text, away_team text, home_score int, away_score int);

CREATE VIEW operation_view AS
SELECT data ->> 'ns'                                     AS namespace,
       data ->> 'op'                                     AS operation,
       (data ->> 'millis')::int                          AS milliseconds,
       (data #>> '{lockStats,timeLockedMicros,w}')::int AS write_lock_microseconds
FROM operations;

CREATE VIEW country_currency_view AS
SELECT data -> 'name' ->> 'common' AS country, data ->> 'region' AS region,
       (data ->> 'landlocked')::boolean AS landlocked, currency
FROM countries, jsonb_array_elements_text(data -> 'currency') AS currency;
