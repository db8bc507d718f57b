-- status_counts
SELECT response.status, count(*) FROM event_collection GROUP BY 1 ORDER BY 1;
-- service_latency
SELECT service, count(*), avg(response.duration_ms), max(response.bytes) FROM event_collection GROUP BY 1 ORDER BY 1;
-- failing_paths
SELECT request.path, count(*) FROM event_collection WHERE response.status >= 500 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;
-- users_by_country
SELECT client.country, count(DISTINCT user_id) FROM event_collection GROUP BY 1 ORDER BY 1;
-- hourly_traffic
SELECT date_trunc('hour', "timestamp"), count(*), sum(response.bytes) FROM event_collection WHERE request.method = 'GET' GROUP BY 1 ORDER BY 1;
