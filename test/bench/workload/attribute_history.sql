-- jsonlake
SELECT jsonlake.create_history_view('customer_history', 'id', ARRAY['addresses', 'plans', 'ratings']);

-- stock
-- One sort and one pass: a source's greatest row so far is its latest, since rows compare by key and then by date.
-- Joining back to the sources on their latest dates is slower, and so is lag() with a computed offset.
CREATE VIEW customer_history AS
SELECT id, valid_from, valid_to, (a).city, (a).zip, (p).plan, (p).price, (r).segment, (r).score
FROM (SELECT id, effective_date AS valid_from, lead(effective_date) OVER w AS valid_to,
             (max(a) OVER w)[1] AS a, (max(p) OVER w)[1] AS p, (max(r) OVER w)[1] AS r
      FROM (SELECT id, effective_date, ARRAY[a] AS a, NULL::plans[] AS p, NULL::ratings[] AS r FROM addresses a
            UNION ALL
            SELECT id, effective_date, NULL, ARRAY[p], NULL FROM plans p
            UNION ALL
            SELECT id, effective_date, NULL, NULL, ARRAY[r] FROM ratings r) changes
      WINDOW w AS (PARTITION BY id ORDER BY effective_date ROWS UNBOUNDED PRECEDING)) filled
WHERE valid_to IS DISTINCT FROM valid_from;
