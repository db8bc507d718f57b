-- status_counts
SELECT (data -> 'response' ->> 'status')::int, count(*) FROM event_collection GROUP BY 1 ORDER BY 1;
-- service_latency
SELECT data ->> 'service', count(*), avg((data -> 'response' ->> 'duration_ms')::numeric), max((data -> 'response' ->> 'bytes')::int) FROM event_collection GROUP BY 1 ORDER BY 1;
-- failing_paths
SELECT data -> 'request' ->> 'path', count(*) FROM event_collection WHERE (data -> 'response' ->> 'status')::int >= 500 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;
-- users_by_country
SELECT data -> 'client' ->> 'country', count(DISTINCT data ->> 'user_id') FROM event_collection GROUP BY 1 ORDER BY 1;
-- hourly_traffic
SELECT date_trunc('hour', (data ->> 'timestamp')::timestamp), count(*), sum((data -> 'response' ->> 'bytes')::int) FROM event_collection WHERE data -> 'request' ->> 'method' = 'GET' GROUP BY 1 ORDER BY 1;
