-- Failures are rare, so without an index a list of them would walk the whole history. An index on
-- `state` would get an entry at every change of every payment. This column changes at most once.
ALTER TABLE payments ADD COLUMN has_failed boolean NOT NULL DEFAULT false;
UPDATE payments SET has_failed = true WHERE state IN (6, 14);  -- REJECTED and CANCELLED.
CREATE INDEX failed_payments ON payments (create_time) WHERE has_failed;
