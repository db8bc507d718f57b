-- Servers and user mappings of the jsonlake foreign-data wrapper.
\pset format unaligned

CREATE SERVER lake FOREIGN DATA WRAPPER jsonlake
    OPTIONS (location 's3://lake/', endpoint 'http://127.0.0.1:9000', region 'eu-west-1');
CREATE SERVER web FOREIGN DATA WRAPPER jsonlake OPTIONS (location 'https://files.example/exports/');
CREATE USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS (access_key_id 'id', secret_access_key 'key');
ALTER USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS (ADD session_token 'token');
CREATE USER MAPPING FOR PUBLIC SERVER lake;

-- Each option has its place, and secrets stay out of servers.
ALTER SERVER lake OPTIONS (ADD secret_access_key 'key');
ALTER SERVER lake OPTIONS (ADD bucket 'lake');
ALTER USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS (ADD endpoint 'http://127.0.0.1:9001');
CREATE FOREIGN TABLE files () SERVER lake OPTIONS (location 's3://lake/');

-- A location is a plain remote prefix.
ALTER SERVER lake OPTIONS (DROP location);
ALTER SERVER lake OPTIONS (SET location '/data/');
ALTER SERVER lake OPTIONS (SET location 'ftp://lake/');
ALTER SERVER lake OPTIONS (SET location 's3://lake/*');
ALTER SERVER web OPTIONS (SET location 'https://me:password@files.example/');

-- Endpoint and region.
ALTER SERVER lake OPTIONS (SET endpoint '127.0.0.1:9000');
ALTER SERVER lake OPTIONS (SET endpoint 'http://127.0.0.1:9000/?token=secret');
ALTER SERVER lake OPTIONS (SET region 'files.example/');
ALTER SERVER web OPTIONS (ADD region 'eu-west-1');

-- Keys.
ALTER USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS (DROP secret_access_key);
ALTER USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS (SET session_token E'token\n');
ALTER USER MAPPING FOR PUBLIC SERVER lake OPTIONS (ADD session_token 'token');

-- An ordinary role can neither make a server nor see the keys of others.
CREATE ROLE regress_credentials_reader;
GRANT USAGE ON FOREIGN SERVER lake TO regress_credentials_reader;
SET ROLE regress_credentials_reader;
CREATE SERVER mine FOREIGN DATA WRAPPER jsonlake OPTIONS (location 's3://mine/');
SELECT count(*) AS mappings, count(umoptions) AS readable FROM pg_user_mappings WHERE srvname = 'lake';
RESET ROLE;

DROP USER MAPPING FOR CURRENT_USER SERVER lake;
DROP USER MAPPING FOR PUBLIC SERVER lake;
DROP SERVER lake, web;
DROP ROLE regress_credentials_reader;
