-- A replica of 28428e9 would claim boletos without this table, so one could be paid twice. While any
-- is running, one of them holds this lock.
DO $$ BEGIN
    IF NOT pg_try_advisory_xact_lock(hashtext('lastro payments leader')) THEN
        RAISE EXCEPTION 'stop every replica of payments before this upgrade';
    END IF;
END $$;

-- Which payment last took each boleto. A row with no payment is only there to be locked.
CREATE TABLE boleto_claims (
    name text COLLATE "C" PRIMARY KEY,
    payment_id text COLLATE "C" NOT NULL DEFAULT '',
    claim_time timestamptz NOT NULL DEFAULT '-infinity'
) WITH (fillfactor = 50);

-- A claim's name is its key without the partition. The body has one field, the payment's id, which
-- follows a byte for its tag and a byte for its length.
INSERT INTO boleto_claims (name, payment_id, claim_time)
SELECT DISTINCT ON (left(key, -1))
    left(key, -1), convert_from(substring(body FROM 3), 'UTF8'), record_time
FROM facts WHERE type = 'BoletoClaimed' ORDER BY left(key, -1), version DESC;

GRANT SELECT, INSERT, UPDATE ON boleto_claims TO :app;
