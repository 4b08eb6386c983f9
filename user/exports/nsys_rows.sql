-- Copies one trace into the database `nsys`. A global ID has the node above the PID and the TID.
-- Each statement ends its line with a semicolon.

INSERT OR IGNORE INTO nsys.StringIds(value)
SELECT name FROM api UNION SELECT name FROM thread UNION SELECT mangled FROM name
UNION SELECT demangled FROM name UNION SELECT short FROM name
UNION SELECT text FROM label WHERE id IN (SELECT name FROM range WHERE kind = 2);

CREATE TABLE nsys.shape_facts(id INTEGER PRIMARY KEY, process INT, name INT, result INT);
INSERT INTO shape_facts SELECT shape.id, process, StringIds.id, result
FROM shape JOIN api ON api.id = api JOIN StringIds ON value = api.name;

CREATE TABLE nsys.thread_facts(id INTEGER PRIMARY KEY, process INT, global INT);
INSERT INTO thread_facts SELECT id, process, (:node << 48) + (pid << 24) + tid FROM thread;

-- Handles become small numbers, as Nsight Systems has them.
CREATE TABLE nsys.stream_facts(id INTEGER PRIMARY KEY, handle INT UNIQUE);
INSERT INTO stream_facts(handle) SELECT DISTINCT stream FROM gpu_activity WHERE stream NOT NULL ORDER BY 1;

INSERT INTO nsys.PROCESSES SELECT (:node << 48) + (pid << 24), pid, name FROM process WHERE selected(id, NULL);

INSERT INTO ThreadNames SELECT StringIds.id, NULL, global
FROM thread JOIN thread_facts USING (id) JOIN StringIds ON value = name WHERE selected(thread.process, NULL);

INSERT INTO TARGET_INFO_GPU
SELECT :node, id - 1, name, NULL, memory_bytes, NULL, NULL, NULL, uuid, capability / 10, capability % 10 FROM gpu;

INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME
SELECT time_ns + :shift, time_ns + :shift + coalesce(duration_ns, 0), 1, global, call.id, name, result, NULL
FROM call CROSS JOIN shape_facts ON shape_facts.id = shape CROSS JOIN thread_facts ON thread_facts.id = thread
WHERE tick() AND (NOT :filtered OR selected(shape_facts.process, time_ns));

CREATE TABLE nsys.work_facts AS
SELECT work.start_ns + :shift AS start, work.end_ns + :shift AS finish, ordinal, coalesce(stream_facts.id, 0) AS stream_id,
	call, (:node << 48) + (pid << 24) AS global, work.kind, work.name, work.bytes, registers,
	work.shared_bytes, shape
FROM gpu_activity work JOIN process ON process.id = work.process LEFT JOIN device ON device.id = device
LEFT JOIN stream_facts ON handle = stream LEFT JOIN call ON call.id = call
WHERE selected(work.process, work.start_ns);

INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL
SELECT start, finish, ordinal, 1, NULL, stream_id, call, global,
	(SELECT id FROM StringIds WHERE value = demangled), (SELECT id FROM StringIds WHERE value = short),
	(SELECT id FROM StringIds WHERE value = mangled), registers, grid_x, grid_y, grid_z, block_x, block_y,
	block_z, work_facts.shared_bytes - shape.shared_bytes, shape.shared_bytes, NULL
FROM work_facts LEFT JOIN name ON name.id = name LEFT JOIN shape ON shape.id = shape WHERE kind = 0;

-- Its kinds of memory: 0 pageable, 1 pinned, 2 device, 3 array, 4 managed, 7 unknown.
INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY
SELECT start, finish, ordinal, 1, NULL, stream_id, call, global, bytes,
	CASE substr(mangled, 14) WHEN 'Host-to-Device]' THEN 1 WHEN 'Device-to-Host]' THEN 2
		WHEN 'Host-to-Array]' THEN 3 WHEN 'Array-to-Host]' THEN 4 WHEN 'Array-to-Array]' THEN 5
		WHEN 'Array-to-Device]' THEN 6 WHEN 'Device-to-Array]' THEN 7 WHEN 'Device-to-Device]' THEN 8
		WHEN 'Host-to-Host]' THEN 9 WHEN 'Peer-to-Peer]' THEN 10 ELSE 0 END,
	substr('7701243', coalesce(source, 0) + 1, 1), substr('7701243', coalesce(destination, 0) + 1, 1)
FROM work_facts JOIN name ON name.id = name LEFT JOIN shape ON shape.id = shape WHERE kind = 1;

INSERT INTO CUPTI_ACTIVITY_KIND_MEMSET
SELECT start, finish, ordinal, 1, NULL, stream_id, call, global, NULL, bytes FROM work_facts WHERE kind = 2;

INSERT INTO NVTX_EVENTS
SELECT start_ns + :shift, iif(style = 2, NULL, end_ns + :shift), CASE style WHEN 0 THEN 59 WHEN 1 THEN 60 ELSE 34 END,
	NULL, NULL, NULL, text, global, NULL, NULL, coalesce(domain, 0)
FROM range JOIN thread_facts ON thread_facts.id = thread LEFT JOIN label ON label.id = name
WHERE kind = 0 AND selected(process, start_ns) ORDER BY start_ns;

-- Event 75 names a domain.
INSERT INTO NVTX_EVENTS
SELECT min(start_ns) + :shift, NULL, 75, NULL, NULL, NULL, text, global, NULL, NULL, domain
FROM range JOIN thread_facts ON thread_facts.id = thread JOIN label ON label.id = domain
WHERE selected(process, start_ns) GROUP BY process, domain;

INSERT INTO OSRT_API
SELECT start_ns + :shift, end_ns + :shift, 27, global, StringIds.id, result
FROM range JOIN thread_facts ON thread_facts.id = thread JOIN label ON label.id = name JOIN StringIds ON value = text
WHERE kind = 2 AND selected(process, start_ns);

INSERT INTO SCHED_EVENTS
SELECT start_ns + :shift + iif(column1, 0, duration_ns), NULL, column1, global
FROM thread_state CROSS JOIN thread_facts ON thread_facts.id = thread CROSS JOIN (VALUES (1), (0))
WHERE state = 0 AND selected(process, start_ns);

DROP TABLE shape_facts;
DROP TABLE thread_facts;
DROP TABLE stream_facts;
DROP TABLE work_facts;
