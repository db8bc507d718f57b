-- provider_workload
SELECT provider, class, count(*) AS visits, count(DISTINCT patient) AS patients, avg(ended - started) AS stay
FROM encounter_view WHERE started >= '2000-01-01' GROUP BY 1, 2 ORDER BY visits DESC, 1, 2 LIMIT 20;
-- visit_reasons
SELECT code, reason, count(*) AS visits, round(100.0 * count(*) / sum(count(*)) OVER (), 1) AS pct
FROM encounter_reason_view GROUP BY 1, 2 ORDER BY visits DESC, 1, 2 LIMIT 10;
-- daily_earthquakes
SELECT happened::date AS day, count(*), count(*) FILTER (WHERE magnitude >= 4.5) AS strong, round(avg(depth), 1) AS depth,
       count(*) - lag(count(*)) OVER (ORDER BY happened::date) AS change
FROM earthquake_view WHERE kind = 'earthquake' GROUP BY 1 ORDER BY 1;
-- home_advantage
SELECT division, extract(month FROM date) AS month, round(avg(home_score + away_score), 2) AS goals,
       round(avg(CASE WHEN home_score > away_score THEN 1 ELSE 0 END), 3) AS home_wins
FROM match_view WHERE home_score IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2;
-- slow_operations
SELECT namespace, operation, count(*), max(milliseconds), coalesce(sum(write_lock_microseconds), 0) AS locked
FROM operation_view GROUP BY 1, 2 ORDER BY locked DESC, 1, 2;
-- shared_currencies
SELECT currency, count(DISTINCT country) AS countries, count(DISTINCT region) AS regions, bool_or(landlocked)
FROM country_currency_view GROUP BY 1 HAVING count(DISTINCT country) > 1 ORDER BY countries DESC, 1;
