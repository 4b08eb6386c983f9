-- Turns a copy of a flight recorder's database into a trace of the time from :from to :to.

-- Rows past these ids were unfinished when they were listed. Some have been written since.
DELETE FROM call WHERE rowid > :last_call AND (thread, time_ns) IN
	(SELECT thread, time_ns FROM call WHERE rowid <= :last_call AND time_ns + duration_ns >= :listed);
DELETE FROM thread_state WHERE rowid > :last_state AND (thread, start_ns) IN
	(SELECT thread, start_ns FROM thread_state WHERE rowid <= :last_state AND rowid > :last_state - 1000000);

DELETE FROM call WHERE rowid <= :last_call AND time_ns + coalesce(duration_ns, 0) < :from;
DELETE FROM thread_state WHERE start_ns + duration_ns <= :from;
UPDATE thread_state SET duration_ns = duration_ns - (:from - start_ns), start_ns = :from
	WHERE start_ns < :from;
DELETE FROM sample WHERE time_ns < :from;
DELETE FROM range WHERE end_ns < :from;
DELETE FROM idle WHERE end_ns <= :from;
UPDATE idle SET start_ns = :from WHERE start_ns < :from;
DELETE FROM gpu_activity WHERE end_ns < :from;
DELETE FROM gpu_reading WHERE time_ns < :from;
DELETE FROM snapshot WHERE time_ns < :from
	OR (moment = 'end' AND time_ns < (SELECT max(time_ns) FROM snapshot));
DELETE FROM diagnostic WHERE coalesce(end_ns, iif(code = 'trigger', start_ns, NULL)) < :from;
DELETE FROM allocation WHERE end_ns < :from;
UPDATE allocation SET call = NULL WHERE start_ns < :from;
INSERT INTO expired SELECT 'process', id FROM process WHERE end_ns < :from;
DELETE FROM stack WHERE id NOT IN
	(SELECT stack FROM stack_at WHERE stack NOT NULL UNION SELECT stack FROM sample WHERE stack NOT NULL);

DELETE FROM shape_total;
INSERT INTO shape_total SELECT shape, count(*), sum(duration_ns) FROM call GROUP BY 1;
DELETE FROM shape WHERE id NOT IN (SELECT shape FROM shape_total);
UPDATE meta SET value = value + :from - (SELECT value FROM meta WHERE key = 'start_ns')
	WHERE key = 'start_wall_ns';
REPLACE INTO meta VALUES ('start_ns', :from), ('end_ns', :to), ('written_until_ns', :to),
	('complete', 1), ('calls', (SELECT coalesce(sum(calls), 0) FROM shape_total));
