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
ALTER SERVER web OPTIONS (SET location 'https://files.example/p/secret/n/space/b/lake/o/');

-- Endpoint and region.
ALTER SERVER lake OPTIONS (SET endpoint '127.0.0.1:9000');
ALTER SERVER lake OPTIONS (SET endpoint 'http://127.0.0.1:9000/?token=secret');
ALTER SERVER lake OPTIONS (SET region 'files.example/');
ALTER SERVER web OPTIONS (ADD region 'eu-west-1');
ALTER SERVER web OPTIONS (ADD endpoint 'http://127.0.0.1:9000');
ALTER SERVER lake OPTIONS (ADD account 'lake');
CREATE SERVER azure FOREIGN DATA WRAPPER jsonlake OPTIONS (location 'az://lake/');
CREATE SERVER azure FOREIGN DATA WRAPPER jsonlake OPTIONS (location 'az://lake/', account 'files.example/');

-- The other options of a server.
ALTER SERVER lake OPTIONS (ADD writable 'perhaps');
ALTER SERVER lake OPTIONS (ADD timeout '10s');
ALTER SERVER lake OPTIONS (ADD attempts '0');
ALTER SERVER lake OPTIONS (ADD ca_certificate '/etc/issuer.pem');

-- Keys.
ALTER USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS (DROP secret_access_key);
ALTER USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS (SET session_token E'token\n');
ALTER USER MAPPING FOR PUBLIC SERVER lake OPTIONS (ADD session_token 'token');
ALTER USER MAPPING FOR PUBLIC SERVER lake OPTIONS (ADD sas_token 'https://files.example/lake?sig=secret');
ALTER USER MAPPING FOR PUBLIC SERVER lake OPTIONS (ADD par_token '../secret');
ALTER USER MAPPING FOR PUBLIC SERVER lake OPTIONS (ADD private_key 'secret');
ALTER USER MAPPING FOR PUBLIC SERVER lake
    OPTIONS (ADD tenancy_ocid 't', ADD user_ocid 'u', ADD fingerprint 'f', ADD private_key 'secret');

-- What the log shows of a statement.
SELECT jsonlake.redact($$load('c', 'https://me:secret@files.example/a?day=1&sig=secret'); OPTIONS (sas_token 'secret')$$);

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
