-- The same move as before, with its columns named: `copies` can now gain one without breaking it.
CREATE OR REPLACE FUNCTION set_aside_fork(of_service text, of_partition integer, kept bigint)
RETURNS bigint LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp AS $$
    WITH moved AS (
        DELETE FROM copies WHERE service = of_service AND partition = of_partition
        AND position > kept
        RETURNING position, version, record_time, effective_time, amount_cents, partition, key,
            type, counterparty, subject, cause, caller, person, digest, trace, body, hash,
            reference, service
    ), saved AS (
        INSERT INTO set_aside (position, version, record_time, effective_time, amount_cents,
            partition, key, type, counterparty, subject, cause, caller, person, digest, trace, body,
            hash, reference, service)
        SELECT position, version, record_time, effective_time, amount_cents, partition, key, type,
            counterparty, subject, cause, caller, person, digest, trace, body, hash, reference,
            service
        FROM moved
    ), their_spans AS (
        DELETE FROM spans USING moved WHERE of_service = 'accounts'
        AND spans.key = moved.key AND spans.version = moved.version
    ), their_nodes AS (
        DELETE FROM nodes WHERE service = of_service AND partition = of_partition
        AND position > kept
    ), noted AS (
        INSERT INTO forks (service, partition, checkpoint_number, kept_position)
        SELECT of_service, of_partition, coalesce(max(number), 0), kept FROM signed_checkpoints
        ON CONFLICT DO NOTHING
    )
    SELECT count(*) FROM moved
$$;
