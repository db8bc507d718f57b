-- Log records have no natural key, and an index would be most of their size.
SELECT jsonlake.create_collection('event_collection', primary_key => false);
