#include "user/store/rows.h"

EMBED(trace_schema, "user/store/schema.sql");

/* Fails to compile unless the struct has one field for each column. */
#define SIZE_OF(type, columns) (sizeof(type) + ZERO_IF(sizeof(type) == 8 * (sizeof(columns) - 1)))
#define ZERO_IF(condition) (sizeof(char[(condition) ? 1 : -1]) - 1)
#define ROWS(table, type, columns)                                                                 \
	{                                                                                          \
		"INSERT OR REPLACE INTO " table " VALUES", columns, SIZE_OF(struct type, columns), \
			true, table                                                                \
	}
#define AMEND(sql, type, columns)                                                                  \
	{                                                                                          \
		sql, columns, SIZE_OF(struct type, columns), false                                 \
	}

const struct table_definition table_definitions[TABLE_COUNT] = {
	[TABLE_META_TEXT] = ROWS("meta", meta_text_row, "tt"),
	[TABLE_META_NUMBER] = ROWS("meta", meta_number_row, "ti"),
	[TABLE_PROCESS] = ROWS("process", process_row, "iiiittttiiiiiii"),
	[TABLE_THREAD] = ROWS("thread", thread_row, "iiiit"),
	[TABLE_DIAGNOSTIC] = ROWS("diagnostic", diagnostic_row, "ittiiiit"),
	[TABLE_API] = ROWS("api", api_row, "ittti"),
	[TABLE_FAILURE] = ROWS("failure", failure_row, "iitti"),
	[TABLE_NAME] = ROWS("name", name_row, "ittt"),
	[TABLE_FUNCTION] = ROWS("function", function_row, "iiit"),
	[TABLE_DEVICE] = ROWS("device", device_row, "iiit"),
	[TABLE_GRAPH] = ROWS("graph", graph_row, "iii"),
	[TABLE_GRAPH_KERNEL] = ROWS("graph_kernel", graph_kernel_row, "iii"),
	[TABLE_SHAPE] = ROWS("shape", shape_row, "iiiiiiiiiiiiiiiiiii"),
	[TABLE_CALL] = ROWS("call", call_row, "iiiiii"),
	[TABLE_SHAPE_TOTAL] = ROWS("shape_total", shape_total_row, "iii"),
	[TABLE_ALLOCATION] = ROWS("allocation", allocation_row, "iiiiiiii"),
	[TABLE_IDLE] = ROWS("idle", idle_row, "iii"),
	[TABLE_GPU] = ROWS("gpu", gpu_row, "ittii"),
	[TABLE_GPU_READING] = ROWS("gpu_reading", gpu_reading_row, "iiiiiiii"),
	[TABLE_GPU_ACTIVITY] = ROWS("gpu_activity", gpu_activity_row, "iiiiiiiiiiii"),
	[TABLE_LOCATION] = ROWS("location", location_row, "itttit"),
	[TABLE_STACK] = ROWS("stack", text_row, "it"),
	[TABLE_STACK_AT] = ROWS("stack_at", stack_at_row, "iii"),
	[TABLE_SAMPLE] = ROWS("sample", sample_row, "iiiiii"),
	[TABLE_LABEL] = ROWS("label", text_row, "it"),
	[TABLE_THREAD_STATE] = ROWS("thread_state", thread_state_row, "iiiiii"),
	[TABLE_SNAPSHOT] = ROWS("snapshot", snapshot_row, "tiittt"),
	[TABLE_RANGE] = ROWS("range", range_row, "iiiiiiiiiii"),
	[TABLE_EXPIRY] = ROWS("expiry", expiry_row, "iti"),
	[AMEND_CAPTURED] = AMEND("UPDATE shape SET captured = 1"
	                         " WHERE process = ? AND stream = ? AND captured = 0",
	                         captured_amendment, "ii"),
	[AMEND_FILTERED_CALLS] = AMEND("DELETE FROM call WHERE id BETWEEN ?2 AND ?3"
	                               " AND shape IN (SELECT id FROM shape WHERE function = ?1)",
	                               filtered_amendment, "iii"),
};
