-- Run on a flight recorder's database a few times a second. What was written before :horizon goes.
-- The last such row of a table stays, or SQLite would number the next ones from 1 again.
INSERT INTO expiry SELECT :now, 'call', max(rowid) FROM call
UNION ALL SELECT :now, 'thread_state', max(rowid) FROM thread_state
UNION ALL SELECT :now, 'sample', max(rowid) FROM sample
UNION ALL SELECT :now, 'range', max(rowid) FROM range
UNION ALL SELECT :now, 'idle', max(rowid) FROM idle
UNION ALL SELECT :now, 'gpu_activity', max(rowid) FROM gpu_activity
UNION ALL SELECT :now, 'gpu_reading', max(rowid) FROM gpu_reading
UNION ALL SELECT :now, 'snapshot', max(rowid) FROM snapshot;

INSERT INTO expired SELECT kind, id FROM expiry WHERE time_ns < :horizon AND id NOT NULL;
DELETE FROM expiry WHERE time_ns < :horizon;

DELETE FROM call WHERE rowid < (SELECT max(id) FROM expired WHERE kind = 'call');
DELETE FROM thread_state WHERE rowid < (SELECT max(id) FROM expired WHERE kind = 'thread_state');
DELETE FROM sample WHERE rowid < (SELECT max(id) FROM expired WHERE kind = 'sample');
DELETE FROM range WHERE rowid < (SELECT max(id) FROM expired WHERE kind = 'range');
DELETE FROM idle WHERE rowid < (SELECT max(id) FROM expired WHERE kind = 'idle');
DELETE FROM gpu_activity WHERE rowid < (SELECT max(id) FROM expired WHERE kind = 'gpu_activity');
DELETE FROM gpu_reading WHERE rowid < (SELECT max(id) FROM expired WHERE kind = 'gpu_reading');
DELETE FROM snapshot WHERE rowid < (SELECT max(id) FROM expired WHERE kind = 'snapshot');
DELETE FROM stack_at WHERE time_ns < :horizon;
DELETE FROM diagnostic WHERE coalesce(end_ns, iif(code = 'trigger', start_ns, NULL)) < :horizon;
DELETE FROM shape_total;

-- The model has begun these tables afresh, and refers to no row up to that id any more.
DELETE FROM stack WHERE id <= (SELECT max(id) FROM expired WHERE kind = 'stack');
DELETE FROM label WHERE id <= (SELECT max(id) FROM expired WHERE kind = 'label');
DELETE FROM shape WHERE id <= (SELECT max(id) FROM expired WHERE kind = 'shape');
DELETE FROM name WHERE id <= (SELECT max(id) FROM expired WHERE kind = 'name')
	AND id NOT IN (SELECT name FROM function WHERE name NOT NULL);

DELETE FROM allocation WHERE id IN (SELECT id FROM expired WHERE kind = 'allocation');
DELETE FROM function WHERE id IN (SELECT id FROM expired WHERE kind = 'function');
DELETE FROM thread WHERE id IN (SELECT id FROM expired WHERE kind = 'thread');
DELETE FROM expired WHERE kind != 'process';
