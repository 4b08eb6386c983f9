#include "user/base/procfs.h"
#include "user/base/text.h"
#include "user/capture/capture.h"
#include "user/capture/requirements.h"
#include "user/commands/command.h"
#include "user/commands/record_options.h"
#include "user/reports/render.h"

static const char *const verdict_names[] = { "ok", "limited", "failed" };

static void check_drivers(GArray *checks, const struct capture *capture, bool has_target)
{
	const GPtrArray *drivers = drivers__all(capture__drivers(capture));
	bool target_has_driver = false;

	for (guint i = 0; i < drivers->len; i++) {
		const struct driver *driver = drivers->pdata[i];

		checks__add(checks, "libcuda", VERDICT_OK, NULL,
		            "%s: attached; %u exports timed, %u more watched for errors",
		            driver->path, driver->timed, driver->watched);
	}
	if (!drivers->len)
		checks__add(checks, "libcuda", VERDICT_LIMITED,
		            "install NVIDIA's driver, start the container with --gpus all, or name "
		            "the file with --libcuda",
		            "no libcuda.so.1 was found");
	FOR_EACH_ITEM(struct note, note, capture__notes(capture)) {
		target_has_driver |= note->kind == NOTE_HAD_DRIVER;
		if (note->kind == NOTE_WARNING && strcmp(note->code, "few_privileges") != 0)
			checks__add(checks, note->code, VERDICT_LIMITED,
			            "recording works without it; docs/troubleshooting.md says more",
			            "%s", note->message);
	}
	if (has_target)
		checks__add(checks, "process", target_has_driver ? VERDICT_OK : VERDICT_LIMITED,
		            "check the PID with nvidia-smi; a libcuda that is loaded later is "
		            "found then",
		            "%s",
		            target_has_driver ? "it, or a descendant, has libcuda loaded"
		                              : "neither it nor a descendant has loaded libcuda");
}

/* With no driver to attach to, a function of our own shows whether uprobes work. */
static void check_uprobes(GArray *checks, const struct capture *capture)
{
	const struct programs *programs = capture__programs(capture);
	g_autoptr(GError) error = NULL;

	if (!drivers__all(capture__drivers(capture))->len &&
	    !probe_set__try((struct programs *)programs, &error))
		checks__add(checks, "uprobes", VERDICT_FAILED,
		            "use a kernel built with CONFIG_UPROBE_EVENTS, as root", "%s",
		            error->message);
	else if (!programs__can_narrow(programs))
		checks__add(checks, "uprobes", VERDICT_LIMITED, "use Linux 6.10 or later",
		            "attached, but other CUDA processes will pay for the probes too");
	else
		checks__add(checks, "uprobes", VERDICT_OK, NULL, "attached through %s",
		            programs->multi_links.exists ? "multi links" : "tracefs");
}

static void check_by_loading(GArray *checks, GArray *pids, char *const *driver_files)
{
	g_autoptr(GArray) nobody = ARRAY_OF(pid_t);
	AUTO(invoker) *invoker = invoker__new();
	struct capture_options options = { { SELECT_TREES, pids ?: nobody },
		                           { .cuda = true, .sched = true },
		                           driver_files,
		                           .environment = invoker->environment };
	struct apis *apis = apis__new();
	g_autoptr(GError) error = NULL;
	struct capture *capture = capture__new(&options, apis, &error);

	if (capture) {
		checks__add(checks, "programs", VERDICT_OK, NULL,
		            "loaded, and attached to fork, exec and exit");
		check_uprobes(checks, capture);
		check_drivers(checks, capture, pids);
	} else {
		checks__add(checks, "programs", VERDICT_FAILED,
		            "deal with this cause, and run gpbpf status again", "%s",
		            error->message);
	}
	capture__free(capture);
	apis__free(apis);
}

static bool all_pass(const GArray *checks)
{
	FOR_EACH_ITEM(struct check, check, checks)
		if (check->verdict == VERDICT_FAILED)
			return false;
	return true;
}

static void print_text(const GArray *checks)
{
	FOR_EACH_ITEM(struct check, check, checks) {
		g_autofree char *detail = text__printable(check->detail);

		printf("%-8s %-11s %s\n", verdict_names[check->verdict], check->name, detail);
		if (check->fix)
			printf("%-20s fix: %s\n", "", check->fix);
	}
	printf("\ngpbpf %s record here.\n", all_pass(checks) ? "can" : "cannot");
}

static void print_json(const GArray *checks)
{
	json_t *list = json_array();

	FOR_EACH_ITEM(struct check, check, checks)
		json_array_append_new(list, json_pack("{s:s, s:s, s:o, s:s?}", "name", check->name,
		                                      "status", verdict_names[check->verdict],
		                                      "detail", render__json_text(check->detail),
		                                      "fix", check->fix));
	render__json(stdout, json_pack("{s:b, s:o}", "ok", all_pass(checks), "checks", list));
}

static int run_status(char **arguments, GError **error)
{
	static const char *const formats[] = { "text", "json", NULL };
	g_auto(GStrv) pid_lists = NULL;
	g_auto(GStrv) driver_files = NULL;
	g_autofree char *format_name = NULL;
	g_autoptr(GArray) pids = NULL;
	int as_json = false;
	const GOptionEntry entries[] = {
		{ "pid", 'p', 0, OPTION_LIST, &pid_lists, "Check that this process can be traced",
		  "PID" },
		{ "libcuda", 0, 0, OPTION_LIST, &driver_files, "Check this driver too", "PATH" },
		{ "format", 'f', 0, OPTION_TEXT, &format_name, "text or json", "FORMAT" },
		{ 0 },
	};
	g_auto(GStrv) rest = command__parse(&status_command, entries, arguments, false, error);

	if (!rest ||
	    (*rest &&
	     !fail(error, "status takes no argument '%s'; a process goes after -p", *rest)) ||
	    !option__choice("--format", format_name, formats, &as_json, error) ||
	    !option__pids(pid_lists, &pids, error))
		return EXIT_USAGE;
	if (pids && !record_options__check_pids(pids, error))
		return EXIT_FAILURE;

	g_autoptr(GArray) checks = checks__new();

	requirements__check(checks);
	check_by_loading(checks, pids, driver_files);
	(as_json ? print_json : print_text)(checks);
	return all_pass(checks) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command status_command = {
	"status",
	"Check what works on this machine, and give the fix for what does not",
	"[OPTION...]",
	"  sudo gpbpf status\n"
	"  sudo gpbpf status -p 4242 -f json\n",
	run_status,
};
