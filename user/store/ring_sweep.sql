-- Removes what is left of the processes that have expired. It scans, so it runs only if some have.
DELETE FROM function WHERE id IN (SELECT function FROM shape WHERE process IN (SELECT id FROM expired));
DELETE FROM graph WHERE id IN (SELECT graph FROM shape WHERE process IN (SELECT id FROM expired));
DELETE FROM graph_kernel WHERE graph NOT IN (SELECT id FROM graph);
DELETE FROM diagnostic WHERE end_ns ISNULL AND pid NOT IN
	(SELECT pid FROM process WHERE id NOT IN (SELECT id FROM expired));
DELETE FROM shape WHERE process IN (SELECT id FROM expired);
DELETE FROM thread WHERE process IN (SELECT id FROM expired);
DELETE FROM device WHERE process IN (SELECT id FROM expired);
DELETE FROM allocation WHERE process IN (SELECT id FROM expired);
DELETE FROM process WHERE id IN (SELECT id FROM expired);
DELETE FROM expired;
