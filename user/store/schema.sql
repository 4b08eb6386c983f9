-- Tables are private and compact. `meta` and the views that docs/trace.md describes are public.

CREATE TABLE meta(key TEXT PRIMARY KEY, value) WITHOUT ROWID;

CREATE TABLE process(id INTEGER PRIMARY KEY, pid INT, ppid INT, ns_pid INT, name TEXT,
	cmdline TEXT, container TEXT, job TEXT, rank INT, execed INT, start_ns INT, end_ns INT,
	exit_code INT, signal INT, partial INT);
CREATE TABLE thread(id INTEGER PRIMARY KEY, process INT, pid INT, tid INT, name TEXT);
CREATE TABLE diagnostic(id INTEGER PRIMARY KEY, severity TEXT, code TEXT, pid INT, count INT,
	start_ns INT, end_ns INT, message TEXT);

CREATE TABLE api(id INTEGER PRIMARY KEY, name TEXT, folded TEXT, kind TEXT, asynchronous INT);
CREATE TABLE failure(api INT, result INT, name TEXT, meaning TEXT, routine INT,
	PRIMARY KEY(api, result)) WITHOUT ROWID;
CREATE TABLE name(id INTEGER PRIMARY KEY, mangled TEXT, demangled TEXT, short TEXT);
-- One handle, for as long as it stood for one kernel.
CREATE TABLE function(id INTEGER PRIMARY KEY, handle INT, name INT, source TEXT);
-- A GPU as one process knows it.
CREATE TABLE device(id INTEGER PRIMARY KEY, process INT, ordinal INT, uuid TEXT);
CREATE TABLE graph(id INTEGER PRIMARY KEY, handle INT, opaque INT);
CREATE TABLE graph_kernel(graph INT, function INT, count INT,
	PRIMARY KEY(graph, function)) WITHOUT ROWID;

-- All that repeats from call to call. `timing`: 0 both ends seen, 1 the start, 2 the end.
CREATE TABLE shape(id INTEGER PRIMARY KEY, process INT, api INT, result INT, timing INT,
	stream INT, device INT, captured INT, function INT, graph INT, source INT, destination INT,
	grid_x INT, grid_y INT, grid_z INT, block_x INT, block_y INT, block_z INT, shared_bytes INT);
CREATE TABLE call(id INTEGER PRIMARY KEY, time_ns INT, duration_ns INT, thread INT, shape INT,
	bytes INT);
-- Spares the closing summary a scan. Whole only in a complete trace.
CREATE TABLE shape_total(shape INTEGER PRIMARY KEY, calls INT, total_ns INT);
CREATE TABLE memory_kind(id INTEGER PRIMARY KEY, name TEXT, side TEXT);
INSERT INTO memory_kind VALUES (0, 'unknown', 'Unknown'), (1, 'host', 'Host'),
	(2, 'pageable', 'Host'), (3, 'pinned', 'Host'), (4, 'device', 'Device'),
	(5, 'managed', 'Managed'), (6, 'array', 'Array');

CREATE TABLE allocation(id INTEGER PRIMARY KEY, call INT, process INT, device INT, kind INT,
	bytes INT, start_ns INT, end_ns INT);
CREATE TABLE idle(process INT, start_ns INT, end_ns INT);
CREATE TABLE gpu(id INTEGER PRIMARY KEY, uuid TEXT, name TEXT, memory_bytes INT, capability INT);
CREATE TABLE gpu_reading(time_ns INT, gpu INT, utilization INT, memory_bytes INT, power_mw INT,
	sm_mhz INT, memory_mhz INT, throttle_reasons INT);
CREATE TABLE gpu_activity(call INT, start_ns INT, end_ns INT, process INT, device INT, stream INT,
	kind INT, name INT, bytes INT, registers INT, shared_bytes INT, block_threads INT);

CREATE TABLE location(id INTEGER PRIMARY KEY, function TEXT, module TEXT, file TEXT, line INT,
	kind TEXT);
-- A JSON array of location ids, the innermost first.
CREATE TABLE stack(id INTEGER PRIMARY KEY, locations TEXT);
-- Of the call, wait or snapshot that began then. Stacks are unwound long after those are written.
CREATE TABLE stack_at(time_ns INT, tid INT, stack INT, PRIMARY KEY(time_ns, tid)) WITHOUT ROWID;
CREATE TABLE sample(time_ns INT, process INT, pid INT, tid INT, stack INT, name INT);
CREATE TABLE label(id INTEGER PRIMARY KEY, text TEXT);
-- `state`: 0 running, 1 runnable, 2 blocked.
CREATE TABLE thread_state(start_ns INT, duration_ns INT, thread INT, state INT, reason INT,
	waker_tid INT);
CREATE TABLE snapshot(moment TEXT, time_ns INT, thread INT, state TEXT, reason TEXT, api TEXT);
-- `kind`: 0 nvtx, 1 nccl, 2 osrt, 3 probe.
CREATE TABLE range(start_ns INT, end_ns INT, thread INT, kind INT, name INT, bytes INT, style INT,
	domain INT, result INT, communicator INT, rank INT);

CREATE VIEW processes AS
SELECT pid, ppid, ns_pid, name, cmdline, container, job, rank, execed, start_ns, end_ns, exit_code,
	signal, partial
FROM process;

CREATE VIEW threads AS SELECT pid, tid, name FROM thread;

CREATE VIEW diagnostics AS
SELECT severity, code, pid, count, start_ns, end_ns, message FROM diagnostic;

CREATE VIEW whole_call AS
SELECT call.id AS call_id, iif(timing = 2, NULL, time_ns) AS start_ns,
	iif(timing = 2, time_ns, time_ns + duration_ns) AS end_ns, time_ns, thread.pid, thread.tid,
	api.name AS api_name, api.kind, bytes,
	(SELECT stack FROM stack_at WHERE time_ns = call.time_ns AND tid = thread.tid) AS stack_id,
	coalesce(device.uuid, device.ordinal) AS device_name, device.ordinal, shape.*
FROM call
CROSS JOIN shape ON shape.id = call.shape
CROSS JOIN api ON api.id = shape.api
LEFT JOIN thread ON thread.id = call.thread
LEFT JOIN device ON device.id = shape.device;

CREATE VIEW calls AS
SELECT call_id AS id, start_ns, end_ns, pid, tid, api_name AS api, result, stream, bytes, stack_id,
	kind, device_name AS device, captured
FROM whole_call;

CREATE VIEW launches AS
SELECT call_id, start_ns, end_ns, pid, tid, api_name AS api, result, name.mangled AS kernel,
	name.demangled, function.source AS name_source, grid_x, grid_y, grid_z, block_x, block_y,
	block_z, shared_bytes, stream, device_name AS device, captured, stack_id,
	name.short AS short_name, function.handle, ordinal
FROM whole_call
LEFT JOIN function ON function.id = whole_call.function
LEFT JOIN name ON name.id = function.name
WHERE kind = 'launch';

CREATE VIEW graph_launches AS
SELECT call_id, start_ns, end_ns, pid, tid, api_name AS api, result, stream, device_name AS device,
	graph AS graph_id, (SELECT iif(opaque, NULL, (SELECT coalesce(sum(count), 0)
		FROM graph_kernel WHERE graph_kernel.graph = graph.id))
		FROM graph WHERE graph.id = whole_call.graph) AS kernels
FROM whole_call WHERE kind = 'graph launch';

CREATE VIEW graph_kernels AS
SELECT graph AS graph_id, name.mangled AS kernel, name.demangled, function.handle, count
FROM graph_kernel
JOIN function ON function.id = graph_kernel.function
LEFT JOIN name ON name.id = function.name;

CREATE VIEW copies AS
SELECT call_id, start_ns, end_ns, pid, tid, api_name AS api, result, bytes,
	origin.name AS source, target.name AS destination, stream, device_name AS device, captured
FROM whole_call
LEFT JOIN memory_kind AS origin ON origin.id = source
LEFT JOIN memory_kind AS target ON target.id = destination
WHERE kind = 'copy';

CREATE VIEW errors AS
SELECT call_id, time_ns, pid, tid, api_name AS api, failure.result, failure.name, meaning, routine,
	stack_id
FROM whole_call
CROSS JOIN failure ON failure.api = whole_call.api AND failure.result = whole_call.result;

CREATE VIEW allocations AS
SELECT call AS call_id, allocation.start_ns, allocation.end_ns, pid, memory_kind.name AS kind,
	bytes, coalesce(device.uuid, device.ordinal) AS device
FROM allocation
JOIN process ON process.id = allocation.process
JOIN memory_kind ON memory_kind.id = allocation.kind
LEFT JOIN device ON device.id = allocation.device;

CREATE VIEW memory_level AS
SELECT time_ns, process, kind, sum(change) OVER (PARTITION BY process, kind
	ORDER BY time_ns, change ROWS UNBOUNDED PRECEDING) AS live_bytes
FROM (SELECT start_ns AS time_ns, process, kind, bytes AS change FROM allocation
	UNION ALL SELECT end_ns, process, kind, -bytes FROM allocation WHERE end_ns NOT NULL)
WHERE change NOT NULL;

CREATE VIEW memory AS
SELECT time_ns, pid, memory_kind.name AS kind, live_bytes, partial AS since_attach
FROM memory_level
JOIN process ON process.id = memory_level.process
JOIN memory_kind ON memory_kind.id = memory_level.kind;

-- A loss can be reported after the stretch that it voids was written.
CREATE VIEW proven_idle AS
SELECT idle.*, pid, partial
FROM idle JOIN process ON process.id = idle.process
WHERE idle.rowid NOT IN (SELECT idle.rowid FROM diagnostic CROSS JOIN idle
	JOIN process ON process.id = idle.process
	WHERE code IN ('lost_calls', 'gap') AND coalesce(diagnostic.pid, process.pid) = process.pid
	AND diagnostic.start_ns < idle.end_ns AND diagnostic.end_ns > idle.start_ns);

CREATE VIEW gpu_idle AS SELECT start_ns, end_ns, pid, partial AS since_attach FROM proven_idle;

CREATE VIEW gpu_counters AS
SELECT time_ns, uuid AS device, name, utilization, gpu_reading.memory_bytes, power_mw, sm_mhz,
	memory_mhz, throttle_reasons
FROM gpu_reading JOIN gpu ON gpu.id = gpu_reading.gpu;

CREATE VIEW gpu_work AS
SELECT call AS call_id, gpu_activity.start_ns, gpu_activity.end_ns, pid,
	coalesce(device.uuid, device.ordinal) AS device, stream,
	CASE kind WHEN 0 THEN 'kernel' WHEN 1 THEN 'copy' ELSE 'memset' END AS kind,
	name.mangled AS name, bytes, name.demangled, registers, shared_bytes
FROM gpu_activity
JOIN process ON process.id = gpu_activity.process
LEFT JOIN device ON device.id = gpu_activity.device
LEFT JOIN name ON name.id = gpu_activity.name;

CREATE VIEW thread_states AS
SELECT thread_state.start_ns, thread_state.start_ns + duration_ns AS end_ns, pid, tid,
	CASE state WHEN 0 THEN 'running' WHEN 1 THEN 'runnable' ELSE 'blocked' END AS state,
	label.text AS reason, waker_tid,
	(SELECT stack FROM stack_at WHERE time_ns = start_ns AND tid = thread.tid AND state = 2) AS stack_id
FROM thread_state
LEFT JOIN thread ON thread.id = thread_state.thread
LEFT JOIN label ON label.id = reason;

CREATE VIEW frames AS
SELECT stack.id AS stack_id, frame.key AS depth, function, module, file, line, kind
FROM stack CROSS JOIN json_each(locations) AS frame
CROSS JOIN location ON location.id = frame.value;

-- The call of a thread that was in it before we attached is known from its stack.
CREATE VIEW snapshots AS
SELECT moment, time_ns, pid, tid, state, reason,
	coalesce(api, (SELECT function FROM frames WHERE stack_id = stack_at.stack
		AND module GLOB '*/libcuda.so*' AND function GLOB 'cu[A-Z]*' ORDER BY depth)) AS api,
	stack AS stack_id
FROM snapshot JOIN thread ON thread.id = snapshot.thread LEFT JOIN stack_at USING (time_ns, tid);

CREATE VIEW samples AS
SELECT time_ns, pid, tid, stack AS stack_id, text AS name
FROM sample LEFT JOIN label ON label.id = name;

CREATE VIEW ranges AS
SELECT start_ns, end_ns, pid, tid,
	CASE kind WHEN 0 THEN 'nvtx' WHEN 1 THEN 'nccl' WHEN 2 THEN 'osrt' ELSE 'probe' END AS kind,
	title.text AS name, bytes,
	CASE style WHEN 0 THEN 'PushPop' WHEN 1 THEN 'StartEnd' WHEN 2 THEN 'Mark' END AS style,
	scope.text AS domain, result, communicator, rank
FROM range
LEFT JOIN thread ON thread.id = range.thread
LEFT JOIN label AS title ON title.id = range.name
LEFT JOIN label AS scope ON scope.id = range.domain;
