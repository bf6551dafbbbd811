-- Runs once, in psql 15 or later, when PostgreSQL's volume is new.
\getenv reader_password READER_PASSWORD
\getenv store_password STORE_PASSWORD

-- The store: the monitor's own database.
CREATE ROLE monitor LOGIN PASSWORD :'store_password';
CREATE DATABASE monitor OWNER monitor;
REVOKE ALL ON DATABASE monitor FROM PUBLIC;

-- The source, which its role can only read.
CREATE ROLE reader LOGIN PASSWORD :'reader_password';
CREATE DATABASE simulated;
REVOKE ALL ON DATABASE simulated FROM PUBLIC;
GRANT CONNECT ON DATABASE simulated TO reader;
\connect simulated

CREATE TABLE predictions (
    id bigint PRIMARY KEY,
    predicted_at timestamptz NOT NULL,
    score double precision NOT NULL,
    country text NOT NULL,
    label boolean,
    labeled_at timestamptz
);
GRANT SELECT ON predictions TO reader;

-- Simulated payments, from 8 days ago to 30 days ahead. The monitor counts no row or label before its time, so traffic
-- seems to keep arriving. Precision is about 0.9, except from 12 hours ago until this time tomorrow, when the model
-- flags many good payments from one country.
SELECT setseed(0.5);
WITH payments AS MATERIALIZED (
    SELECT id, predicted_at, random() < 0.08 AS fraud, (ARRAY['us', 'us', 'de', 'br'])[1 + floor(4 * random())] AS country
    FROM generate_series(now() - interval '8 days', now() + interval '30 days', interval '20 seconds')
        WITH ORDINALITY AS times (predicted_at, id)
)
INSERT INTO predictions
SELECT
    id,
    predicted_at,
    CASE
        WHEN fraud THEN 1 - 0.5 * random() * random()
        WHEN country = 'br' AND predicted_at BETWEEN now() - interval '12 hours' AND now() + interval '1 day'
            THEN 0.4 + 0.6 * random()
        ELSE 0.8 * random() * random()
    END,
    country,
    fraud,
    predicted_at + random() * interval '5 minutes'
FROM payments;

CREATE INDEX ON predictions (predicted_at);
CREATE INDEX ON predictions (labeled_at);
ANALYZE predictions;
