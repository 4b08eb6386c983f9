/* Reports on the processes, and on the recording itself. */
#include "user/reports/report.h"

/* clang-format off */
const struct report process_reports[] = {
	{
		"processes", NULL, "Processes",
		(const struct column[]){
			{ "Pid", COLUMN_ID },
			{ "Parent", COLUMN_ID },
			{ "Rank", COLUMN_ID, COLUMN_IF_ANY },
			{ "Job", .flags = COLUMN_IF_ANY | COLUMN_MINOR },
			{ "Container", .flags = COLUMN_IF_ANY | COLUMN_MINOR },
			{ "Calls", COLUMN_COUNT },
			{ "Traced For (ns)", COLUMN_DURATION },
			{ "Exit", COLUMN_ID },
			{ "Command" }, { 0 },
		},
		.sql = "SELECT pid, ppid, rank, job, substr(container, 1, 12), coalesce(calls, 0),"
		" max(min(coalesce(end_ns, :to), :to) - max(coalesce(start_ns, 0), :from), 0), exit_code,"
		" coalesce(cmdline, name) FROM process"
		" LEFT JOIN (SELECT process AS id, count(*) AS calls FROM call"
		"  CROSS JOIN shape ON shape.id = shape WHERE selected(process, time_ns) GROUP BY 1)"
		" USING (id) WHERE selected(id, NULL) ORDER BY id",
	},
	{
		"diagnostics", NULL, "Diagnostics",
		(const struct column[]){
			{ "Severity", .flags = COLUMN_MINOR },
			{ "Code", .flags = COLUMN_WHOLE },
			{ "Pid", COLUMN_ID },
			{ "Count", COLUMN_COUNT },
			{ "Start (ns)", COLUMN_DURATION },
			{ "Duration (ns)", COLUMN_DURATION },
			{ "Message", .flags = COLUMN_WHOLE }, { 0 },
		},
		.sql = "SELECT severity, code, pid, count, start_ns + :shift, end_ns - start_ns, message"
		" FROM diagnostic ORDER BY id",
	},
	{ 0 },
};
/* clang-format on */
