-- Until the SPI is known to have a message out, the owner of this partition answers for it.
ALTER TABLE messages ADD COLUMN sender_partition smallint NOT NULL DEFAULT 0;

-- Each channel's rate limit, which all replicas draw on. It is disposable: no row is a full bucket.
CREATE UNLOGGED TABLE token_buckets (
    channel smallint PRIMARY KEY,
    -- The bucket holds what it has earned since this time. It is in debt until then.
    empty_time timestamptz NOT NULL
);
GRANT SELECT, INSERT, UPDATE ON token_buckets TO :app;
