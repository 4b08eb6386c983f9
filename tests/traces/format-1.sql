-- A trace of format 1, of a loop on the stand-in driver. Its paths are shortened, and its GPU times
-- are made up. It never changes: every release must open it.
PRAGMA application_id = 1735418470;
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE meta(key TEXT PRIMARY KEY, value) WITHOUT ROWID;
INSERT INTO meta VALUES('calls',40);
INSERT INTO meta VALUES('complete',1);
INSERT INTO meta VALUES('end_ns',14979384376049);
INSERT INTO meta VALUES('format_version',1);
INSERT INTO meta VALUES('gpbpf_version','0.1.0');
INSERT INTO meta VALUES('host','node1');
INSERT INTO meta VALUES('light',0);
INSERT INTO meta VALUES('sample_hz',99);
INSERT INTO meta VALUES('start_ns',14979288427332);
INSERT INTO meta VALUES('start_wall_ns',1799078919434489397);
CREATE TABLE process(id INTEGER PRIMARY KEY, pid INT, ppid INT, ns_pid INT, name TEXT,
	cmdline TEXT, container TEXT, job TEXT, rank INT, execed INT, start_ns INT, end_ns INT,
	exit_code INT, signal INT, partial INT);
INSERT INTO process VALUES(1,3,2,3,'python3','python3 train.py',NULL,NULL,NULL,1,14978868076063,NULL,NULL,NULL,1);
INSERT INTO process VALUES(2,16,3,16,'python3','python3 train.py',NULL,NULL,NULL,0,14979380359717,14979381506187,0,NULL,1);
CREATE TABLE thread(id INTEGER PRIMARY KEY, process INT, pid INT, tid INT, name TEXT);
INSERT INTO thread VALUES(1,1,3,3,'python3');
INSERT INTO thread VALUES(2,2,16,16,'python3');
CREATE TABLE diagnostic(id INTEGER PRIMARY KEY, severity TEXT, code TEXT, pid INT, count INT,
	start_ns INT, end_ns INT, message TEXT);
CREATE TABLE api(id INTEGER PRIMARY KEY, name TEXT, folded TEXT, kind TEXT, asynchronous INT);
INSERT INTO api VALUES(9,'cuMemFree_v2','cuMemFree','free',0);
INSERT INTO api VALUES(17,'cuMemAlloc_v2','cuMemAlloc','allocation',0);
INSERT INTO api VALUES(19,'cuGraphLaunch','cuGraphLaunch','graph launch',1);
INSERT INTO api VALUES(22,'cuLaunchKernel','cuLaunchKernel','launch',1);
INSERT INTO api VALUES(34,'cuMemcpyHtoD_v2','cuMemcpyHtoD','copy',0);
INSERT INTO api VALUES(39,'cuCtxSynchronize','cuCtxSynchronize','sync',0);
INSERT INTO api VALUES(46,'cuStreamEndCapture','cuStreamEndCapture','other',0);
INSERT INTO api VALUES(68,'cuStreamBeginCapture_v2','cuStreamBeginCapture','other',0);
INSERT INTO api VALUES(73,'cuGraphInstantiateWithFlags','cuGraphInstantiateWithFlags','other',0);
CREATE TABLE failure(api INT, result INT, name TEXT, meaning TEXT, routine INT,
	PRIMARY KEY(api, result)) WITHOUT ROWID;
INSERT INTO failure VALUES(22,719,'CUDA_ERROR_LAUNCH_FAILED','a kernel faulted; the process must restart',0);
CREATE TABLE name(id INTEGER PRIMARY KEY, mangled TEXT, demangled TEXT, short TEXT);
INSERT INTO name VALUES(1,'_Z5scalePfi','scale(float*, int)','scale');
INSERT INTO name VALUES(2,'reduce','reduce','reduce');
CREATE TABLE function(id INTEGER PRIMARY KEY, handle INT, name INT, source TEXT);
INSERT INTO function VALUES(2,428143136,1,'voted');
INSERT INTO function VALUES(4,428876272,2,'voted');
INSERT INTO function VALUES(6,428143136,NULL,NULL);
CREATE TABLE device(id INTEGER PRIMARY KEY, process INT, ordinal INT, uuid TEXT);
INSERT INTO device VALUES(1,1,NULL,NULL);
INSERT INTO device VALUES(2,2,NULL,NULL);
CREATE TABLE graph(id INTEGER PRIMARY KEY, handle INT, opaque INT);
INSERT INTO graph VALUES(1,343597384192,0);
CREATE TABLE graph_kernel(graph INT, function INT, count INT,
	PRIMARY KEY(graph, function)) WITHOUT ROWID;
INSERT INTO graph_kernel VALUES(1,2,2);
CREATE TABLE shape(id INTEGER PRIMARY KEY, process INT, api INT, result INT, timing INT,
	stream INT, device INT, captured INT, function INT, graph INT, source INT, destination INT,
	grid_x INT, grid_y INT, grid_z INT, block_x INT, block_y INT, block_z INT, shared_bytes INT);
INSERT INTO shape VALUES(1,1,17,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO shape VALUES(2,1,9,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO shape VALUES(3,1,68,0,0,343597383936,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO shape VALUES(4,1,22,0,0,343597383936,1,1,2,NULL,NULL,NULL,1,1,1,32,1,1,0);
INSERT INTO shape VALUES(5,1,46,0,0,343597383936,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO shape VALUES(6,1,73,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO shape VALUES(7,1,34,0,0,NULL,1,0,NULL,NULL,1,4,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO shape VALUES(8,1,22,0,0,0,1,0,2,NULL,NULL,NULL,1,1,1,32,1,1,0);
INSERT INTO shape VALUES(9,1,22,0,0,0,1,0,4,NULL,NULL,NULL,1,1,1,32,1,1,0);
INSERT INTO shape VALUES(10,1,19,0,0,343597383936,1,0,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO shape VALUES(11,1,39,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO shape VALUES(12,1,22,719,0,0,1,0,4,NULL,NULL,NULL,1,1,1,32,1,1,0);
INSERT INTO shape VALUES(13,2,22,0,0,0,2,0,6,NULL,NULL,NULL,1,1,1,32,1,1,0);
CREATE TABLE call(id INTEGER PRIMARY KEY, time_ns INT, duration_ns INT, thread INT, shape INT,
	bytes INT);
INSERT INTO call VALUES(1,14979291521485,3035,1,1,1048576);
INSERT INTO call VALUES(2,14979291559776,752,1,1,4096);
INSERT INTO call VALUES(3,14979291569414,802,1,2,4096);
INSERT INTO call VALUES(4,14979291583761,782,1,3,NULL);
INSERT INTO call VALUES(5,14979291607225,1062,1,4,NULL);
INSERT INTO call VALUES(6,14979291625680,671,1,4,NULL);
INSERT INTO call VALUES(7,14979291648172,902,1,5,NULL);
INSERT INTO call VALUES(8,14979291654103,732,1,6,NULL);
INSERT INTO call VALUES(9,14979291674061,366758,1,7,512);
INSERT INTO call VALUES(10,14979292056799,1092,1,8,NULL);
INSERT INTO call VALUES(11,14979292072117,692,1,8,NULL);
INSERT INTO call VALUES(12,14979292079481,691,1,9,NULL);
INSERT INTO call VALUES(13,14979292106392,1001,1,10,NULL);
INSERT INTO call VALUES(14,14979292120809,1206773,1,11,NULL);
INSERT INTO call VALUES(15,14979307474524,368541,1,7,512);
INSERT INTO call VALUES(16,14979307858865,1262,1,8,NULL);
INSERT INTO call VALUES(17,14979307873602,772,1,8,NULL);
INSERT INTO call VALUES(18,14979307880786,721,1,9,NULL);
INSERT INTO call VALUES(19,14979307885334,1042,1,10,NULL);
INSERT INTO call VALUES(20,14979307889462,1236349,1,11,NULL);
INSERT INTO call VALUES(21,14979323254869,5252070,1,7,512);
INSERT INTO call VALUES(22,14979328540021,1403,1,8,NULL);
INSERT INTO call VALUES(23,14979328553877,872,1,8,NULL);
INSERT INTO call VALUES(24,14979328566090,842,1,9,NULL);
INSERT INTO call VALUES(25,14979328571139,1103,1,10,NULL);
INSERT INTO call VALUES(26,14979328579655,1251688,1,11,NULL);
INSERT INTO call VALUES(27,14979343961393,457198,1,7,512);
INSERT INTO call VALUES(28,14979344440131,1192,1,8,NULL);
INSERT INTO call VALUES(29,14979344460469,852,1,8,NULL);
INSERT INTO call VALUES(30,14979344476880,771,1,9,NULL);
INSERT INTO call VALUES(31,14979344482060,871,1,10,NULL);
INSERT INTO call VALUES(32,14979344486007,1586696,1,11,NULL);
INSERT INTO call VALUES(33,14979360176855,368461,1,7,512);
INSERT INTO call VALUES(34,14979360560584,1152,1,8,NULL);
INSERT INTO call VALUES(35,14979360573649,701,1,8,NULL);
INSERT INTO call VALUES(36,14979360581383,712,1,9,NULL);
INSERT INTO call VALUES(37,14979360586002,801,1,10,NULL);
INSERT INTO call VALUES(38,14979360589559,1237280,1,11,NULL);
INSERT INTO call VALUES(39,14979380086013,1934,1,12,NULL);
INSERT INTO call VALUES(40,14979381358880,103134,2,13,NULL);
CREATE TABLE shape_total(shape INTEGER PRIMARY KEY, calls INT, total_ns INT);
INSERT INTO shape_total VALUES(1,2,3787);
INSERT INTO shape_total VALUES(2,1,802);
INSERT INTO shape_total VALUES(3,1,782);
INSERT INTO shape_total VALUES(4,2,1733);
INSERT INTO shape_total VALUES(5,1,902);
INSERT INTO shape_total VALUES(6,1,732);
INSERT INTO shape_total VALUES(7,5,6813028);
INSERT INTO shape_total VALUES(8,10,9990);
INSERT INTO shape_total VALUES(9,5,3737);
INSERT INTO shape_total VALUES(10,5,4818);
INSERT INTO shape_total VALUES(11,5,6518786);
INSERT INTO shape_total VALUES(12,1,1934);
INSERT INTO shape_total VALUES(13,1,103134);
CREATE TABLE memory_kind(id INTEGER PRIMARY KEY, name TEXT, side TEXT);
INSERT INTO memory_kind VALUES(0,'unknown','Unknown');
INSERT INTO memory_kind VALUES(1,'host','Host');
INSERT INTO memory_kind VALUES(2,'pageable','Host');
INSERT INTO memory_kind VALUES(3,'pinned','Host');
INSERT INTO memory_kind VALUES(4,'device','Device');
INSERT INTO memory_kind VALUES(5,'managed','Managed');
INSERT INTO memory_kind VALUES(6,'array','Array');
CREATE TABLE allocation(id INTEGER PRIMARY KEY, call INT, process INT, device INT, kind INT,
	bytes INT, start_ns INT, end_ns INT);
INSERT INTO allocation VALUES(1,1,1,1,4,1048576,14979291524520,NULL);
INSERT INTO allocation VALUES(2,2,1,1,4,4096,14979291560528,14979291570216);
CREATE TABLE idle(process INT, start_ns INT, end_ns INT);
INSERT INTO idle VALUES(1,14979293327582,14979307474524);
INSERT INTO idle VALUES(1,14979309125811,14979323254869);
INSERT INTO idle VALUES(1,14979329831343,14979343961393);
INSERT INTO idle VALUES(1,14979346072703,14979360176855);
INSERT INTO idle VALUES(1,14979361826839,14979384376049);
CREATE TABLE gpu(id INTEGER PRIMARY KEY, uuid TEXT, name TEXT, memory_bytes INT, capability INT);
INSERT INTO gpu VALUES(1,'GPU-stand-in-0','Stand-in GPU',85899345920,90);
INSERT INTO gpu VALUES(2,'GPU-stand-in-1','Stand-in GPU',85899345920,90);
CREATE TABLE gpu_reading(time_ns INT, gpu INT, utilization INT, memory_bytes INT, power_mw INT,
	sm_mhz INT, memory_mhz INT, throttle_reasons INT);
INSERT INTO gpu_reading VALUES(14979296433627,1,40,10737418240,250000,1000,2000,0);
INSERT INTO gpu_reading VALUES(14979296434920,2,41,10737418240,NULL,1000,2000,0);
CREATE TABLE gpu_activity(call INT, start_ns INT, end_ns INT, process INT, device INT, stream INT,
	kind INT, name INT, bytes INT, registers INT, shared_bytes INT, block_threads INT);
INSERT INTO gpu_activity VALUES(10,14979292061799,14979292361799,1,NULL,7,0,1,NULL,32,0,32);
INSERT INTO gpu_activity VALUES(11,14979292077117,14979292377117,1,NULL,7,0,1,NULL,32,0,32);
INSERT INTO gpu_activity VALUES(12,14979292084481,14979292384481,1,NULL,7,0,2,NULL,32,0,32);
INSERT INTO gpu_activity VALUES(16,14979307863865,14979308163865,1,NULL,7,0,1,NULL,32,0,32);
INSERT INTO gpu_activity VALUES(17,14979307878602,14979308178602,1,NULL,7,0,1,NULL,32,0,32);
INSERT INTO gpu_activity VALUES(18,14979307885786,14979308185786,1,NULL,7,0,2,NULL,32,0,32);
CREATE TABLE location(id INTEGER PRIMARY KEY, function TEXT, module TEXT, file TEXT, line INT,
	kind TEXT);
INSERT INTO location VALUES(1,'read','/lib/libc.so.6','read.c',26,'native');
INSERT INTO location VALUES(2,'_Py_read','/lib/python3.11',NULL,NULL,'native');
INSERT INTO location VALUES(3,NULL,'/lib/python3.11',NULL,NULL,'native');
INSERT INTO location VALUES(4,'PyObject_VectorcallMethod','/lib/python3.11',NULL,NULL,'native');
INSERT INTO location VALUES(5,'PyObject_Vectorcall','/lib/python3.11',NULL,NULL,'native');
INSERT INTO location VALUES(6,'pause',NULL,'workload.py',89,'python');
INSERT INTO location VALUES(7,'<module>',NULL,'<string>',3,'python');
INSERT INTO location VALUES(8,'PyEval_EvalCode','/lib/python3.11',NULL,NULL,'native');
INSERT INTO location VALUES(9,'PyRun_StringFlags','/lib/python3.11',NULL,NULL,'native');
INSERT INTO location VALUES(10,'PyRun_SimpleStringFlags','/lib/python3.11',NULL,NULL,'native');
INSERT INTO location VALUES(11,'Py_RunMain','/lib/python3.11',NULL,NULL,'native');
INSERT INTO location VALUES(12,'Py_BytesMain','/lib/python3.11',NULL,NULL,'native');
INSERT INTO location VALUES(13,'__libc_start_call_main','/lib/libc.so.6','libc_start_call_main.h',58,'native');
INSERT INTO location VALUES(14,'__libc_start_main','/lib/libc.so.6','libc-start.c',360,'native');
INSERT INTO location VALUES(15,'_start','/lib/python3.11',NULL,NULL,'native');
INSERT INTO location VALUES(16,'cuMemAlloc_v2','/lib/libcuda.so.1','exports.def',56,'native');
INSERT INTO location VALUES(17,NULL,'/lib/libffi.so.8.1.2',NULL,NULL,'native');
INSERT INTO location VALUES(18,'ffi_call','/lib/libffi.so.8.1.2',NULL,NULL,'native');
INSERT INTO location VALUES(19,NULL,'/lib/_ctypes.cpython-311-x86_64-linux-gnu.so',NULL,NULL,'native');
INSERT INTO location VALUES(20,'PyObject_Call','/lib/python3.11',NULL,NULL,'native');
INSERT INTO location VALUES(21,'call',NULL,'workload.py',37,'python');
INSERT INTO location VALUES(22,'_PyFunction_Vectorcall','/lib/python3.11',NULL,NULL,'native');
INSERT INTO location VALUES(23,'out',NULL,'workload.py',49,'python');
INSERT INTO location VALUES(24,'<module>',NULL,'<string>',4,'python');
INSERT INTO location VALUES(25,'cuLaunchKernel','/lib/libcuda.so.1','exports.def',26,'native');
INSERT INTO location VALUES(26,'launch',NULL,'workload.py',73,'python');
INSERT INTO location VALUES(27,'<module>',NULL,'<string>',5,'python');
INSERT INTO location VALUES(28,'step',NULL,'<string>',8,'python');
INSERT INTO location VALUES(29,'<module>',NULL,'<string>',9,'python');
INSERT INTO location VALUES(30,'cuGraphLaunch','/lib/libcuda.so.1','exports.def',37,'native');
INSERT INTO location VALUES(31,'cuCtxSynchronize','/lib/libcuda.so.1','exports.def',17,'native');
INSERT INTO location VALUES(32,'clock_nanosleep','/lib/libc.so.6','clock_nanosleep.c',71,'native');
INSERT INTO location VALUES(33,'cuMemcpyHtoD_v2','/lib/libcuda.so.1','exports.def',72,'native');
INSERT INTO location VALUES(34,'spin',NULL,'workload.py',117,'python');
INSERT INTO location VALUES(35,'<module>',NULL,'<string>',10,'python');
INSERT INTO location VALUES(36,'<lambda>',NULL,'<string>',10,'python');
INSERT INTO location VALUES(37,'fork',NULL,'workload.py',95,'python');
CREATE TABLE stack(id INTEGER PRIMARY KEY, locations TEXT);
INSERT INTO stack VALUES(1,'[1,2,3,3,4,3,3,3,4,3,3,3,5,6,7,8,3,3,9,10,11,12,13,14,15]');
INSERT INTO stack VALUES(2,'[16,17,17,18,19,19,20,21,22,23,24,8,3,3,9,10,11,12,13,14,15]');
INSERT INTO stack VALUES(3,'[25,17,17,18,19,19,20,21,26,27,8,3,3,9,10,11,12,13,14,15]');
INSERT INTO stack VALUES(4,'[25,17,17,18,19,19,20,21,26,28,29,8,3,3,9,10,11,12,13,14,15]');
INSERT INTO stack VALUES(5,'[30,17,17,18,19,19,20,21,28,29,8,3,3,9,10,11,12,13,14,15]');
INSERT INTO stack VALUES(6,'[31,17,17,18,19,19,20,21,28,29,8,3,3,9,10,11,12,13,14,15]');
INSERT INTO stack VALUES(7,'[32,3,3,5,28,29,8,3,3,9,10,11,12,13,14,15]');
INSERT INTO stack VALUES(8,'[33,17,17,18,19,19,20,21,28,29,8,3,3,9,10,11,12,13,14,15]');
INSERT INTO stack VALUES(9,'[3,3,5,34,28,29,8,3,3,9,10,11,12,13,14,15]');
INSERT INTO stack VALUES(10,'[25,17,17,18,19,19,20,21,26,35,8,3,3,9,10,11,12,13,14,15]');
INSERT INTO stack VALUES(11,'[25,17,17,18,19,19,20,21,26,36,37,35,8,3,3,9,10,11,12,13,14,15]');
INSERT INTO stack VALUES(12,'[1,2,3,3,4,3,3,3,4,3,3,3,5,6,35,8,3,3,9,10,11,12,13,14,15]');
CREATE TABLE stack_at(time_ns INT, tid INT, stack INT, PRIMARY KEY(time_ns, tid)) WITHOUT ROWID;
INSERT INTO stack_at VALUES(14979288661230,3,1);
INSERT INTO stack_at VALUES(14979291521485,3,2);
INSERT INTO stack_at VALUES(14979291559776,3,2);
INSERT INTO stack_at VALUES(14979291607225,3,3);
INSERT INTO stack_at VALUES(14979291625680,3,3);
INSERT INTO stack_at VALUES(14979292056799,3,4);
INSERT INTO stack_at VALUES(14979292079481,3,4);
INSERT INTO stack_at VALUES(14979292106392,3,5);
INSERT INTO stack_at VALUES(14979292120809,3,6);
INSERT INTO stack_at VALUES(14979293343301,3,7);
INSERT INTO stack_at VALUES(14979307858865,3,4);
INSERT INTO stack_at VALUES(14979307889462,3,6);
INSERT INTO stack_at VALUES(14979323254869,3,8);
INSERT INTO stack_at VALUES(14979328540021,3,4);
INSERT INTO stack_at VALUES(14979328553877,3,4);
INSERT INTO stack_at VALUES(14979328571139,3,5);
INSERT INTO stack_at VALUES(14979328579655,3,6);
INSERT INTO stack_at VALUES(14979329860568,3,7);
INSERT INTO stack_at VALUES(14979344460469,3,4);
INSERT INTO stack_at VALUES(14979344486007,3,6);
INSERT INTO stack_at VALUES(14979346097349,3,7);
INSERT INTO stack_at VALUES(14979360560584,3,4);
INSERT INTO stack_at VALUES(14979360589559,3,6);
INSERT INTO stack_at VALUES(14979361836697,3,7);
INSERT INTO stack_at VALUES(14979380086013,3,10);
INSERT INTO stack_at VALUES(14979381358880,16,11);
INSERT INTO stack_at VALUES(14979382074973,3,12);
CREATE TABLE sample(time_ns INT, process INT, pid INT, tid INT, stack INT, name INT);
INSERT INTO sample VALUES(14979359310189,1,3,3,9,14);
CREATE TABLE label(id INTEGER PRIMARY KEY, text TEXT);
INSERT INTO label VALUES(1,'read pipe');
INSERT INTO label VALUES(2,'CPU held by other (9)');
INSERT INTO label VALUES(3,'nanosleep');
INSERT INTO label VALUES(4,'CPU held by other (9)');
INSERT INTO label VALUES(5,'clock_nanosleep');
INSERT INTO label VALUES(6,'CPU held by other (9)');
INSERT INTO label VALUES(7,'CPU held by other (9)');
INSERT INTO label VALUES(8,'CPU held by other (9)');
INSERT INTO label VALUES(9,'CPU held by other (9)');
INSERT INTO label VALUES(10,'CPU held by other (9)');
INSERT INTO label VALUES(11,'CPU held by other (9)');
INSERT INTO label VALUES(12,'CPU held by other (9)');
INSERT INTO label VALUES(13,'wait4');
INSERT INTO label VALUES(14,'python3');
CREATE TABLE thread_state(start_ns INT, duration_ns INT, thread INT, state INT, reason INT,
	waker_tid INT);
INSERT INTO thread_state VALUES(14979288455394,2962126,1,2,1,2);
INSERT INTO thread_state VALUES(14979291417520,3406,1,1,2,NULL);
INSERT INTO thread_state VALUES(14979291420926,259006,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979291679932,336180,1,2,3,NULL);
INSERT INTO thread_state VALUES(14979292016112,19617,1,1,4,NULL);
INSERT INTO thread_state VALUES(14979292035729,92423,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979292128152,1190373,1,2,3,NULL);
INSERT INTO thread_state VALUES(14979293318525,5811,1,1,NULL,NULL);
INSERT INTO thread_state VALUES(14979293324336,18965,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979293343301,10079394,1,2,3,NULL);
INSERT INTO thread_state VALUES(14979303422695,8436,1,1,NULL,NULL);
INSERT INTO thread_state VALUES(14979303431131,4052279,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979307483410,351540,1,2,3,NULL);
INSERT INTO thread_state VALUES(14979307834950,4909,1,1,NULL,NULL);
INSERT INTO thread_state VALUES(14979307839859,53120,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979307892979,1223885,1,2,3,NULL);
INSERT INTO thread_state VALUES(14979309116864,5150,1,1,NULL,NULL);
INSERT INTO thread_state VALUES(14979309122014,16120,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979309138134,10050178,1,2,3,NULL);
INSERT INTO thread_state VALUES(14979319188312,12995,1,1,6,NULL);
INSERT INTO thread_state VALUES(14979319201307,4061798,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979323263105,345047,1,2,3,NULL);
INSERT INTO thread_state VALUES(14979323608152,4891343,1,1,7,NULL);
INSERT INTO thread_state VALUES(14979328499495,84889,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979328584384,1208948,1,2,3,NULL);
INSERT INTO thread_state VALUES(14979329793332,24135,1,1,NULL,NULL);
INSERT INTO thread_state VALUES(14979329817467,43101,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979329860568,10048225,1,2,3,NULL);
INSERT INTO thread_state VALUES(14979339908793,13685,1,1,8,NULL);
INSERT INTO thread_state VALUES(14979339922478,4043925,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979343966403,349856,1,2,3,NULL);
INSERT INTO thread_state VALUES(14979344316259,95749,1,1,9,NULL);
INSERT INTO thread_state VALUES(14979344412008,80341,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979344492349,1202455,1,2,3,NULL);
INSERT INTO thread_state VALUES(14979345694804,372198,1,1,8,NULL);
INSERT INTO thread_state VALUES(14979346067002,30347,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979346097349,10043176,1,2,3,NULL);
INSERT INTO thread_state VALUES(14979356140525,5109,1,1,NULL,NULL);
INSERT INTO thread_state VALUES(14979356145634,3920733,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979360066367,28754,1,1,10,NULL);
INSERT INTO thread_state VALUES(14979360095121,88436,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979360183557,353653,1,2,3,NULL);
INSERT INTO thread_state VALUES(14979360537210,4859,1,1,NULL,NULL);
INSERT INTO thread_state VALUES(14979360542069,53441,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979360595510,1223985,1,2,3,NULL);
INSERT INTO thread_state VALUES(14979361819495,4549,1,1,NULL,NULL);
INSERT INTO thread_state VALUES(14979361824044,12653,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979361836697,10052684,1,2,3,NULL);
INSERT INTO thread_state VALUES(14979371889381,8295,1,1,11,NULL);
INSERT INTO thread_state VALUES(14979371897676,2639180,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979374536856,5479887,1,1,11,NULL);
INSERT INTO thread_state VALUES(14979380389733,257062,2,1,10,NULL);
INSERT INTO thread_state VALUES(14979380646795,714470,2,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979381361265,90329,2,1,12,NULL);
INSERT INTO thread_state VALUES(14979381451594,53120,2,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979380016743,506450,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979380523193,1294969,1,2,13,16);
INSERT INTO thread_state VALUES(14979381818162,18324,1,1,11,NULL);
INSERT INTO thread_state VALUES(14979381836486,81503,1,0,NULL,NULL);
INSERT INTO thread_state VALUES(14979381917989,2458060,1,2,1,NULL);
CREATE TABLE snapshot(moment TEXT, time_ns INT, thread INT, state TEXT, reason TEXT, api TEXT);
INSERT INTO snapshot VALUES('start',14979288661230,1,'blocked','read pipe',NULL);
INSERT INTO snapshot VALUES('end',14979382074973,1,'blocked','read pipe',NULL);
CREATE TABLE range(start_ns INT, end_ns INT, thread INT, kind INT, name INT, bytes INT, style INT,
	domain INT, result INT, communicator INT, rank INT);
INSERT INTO "range" VALUES(14979293340706,14979303434357,1,2,5,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "range" VALUES(14979309135098,14979319207979,1,2,5,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "range" VALUES(14979323257073,14979328501669,1,2,5,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "range" VALUES(14979329857382,14979339925734,1,2,5,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "range" VALUES(14979346095145,14979356147478,1,2,5,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "range" VALUES(14979361834333,14979371900171,1,2,5,NULL,NULL,NULL,0,NULL,NULL);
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
COMMIT;
