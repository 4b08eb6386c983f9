#include "user/model/silence.h"

#define IN_CONTAINER(tool)                                                                         \
	"start the container, then run: sudo gpbpf record -p $(" tool                              \
	" inspect -f '{{.State.Pid}}' CONTAINER)"
#define ON_NODE "on the node where the job runs, run: sudo gpbpf record -a"

/* Commands that only ask a daemon to run the real one. */
static const struct {
	const char *name;
	const char *advice;
} delegators[] = {
	{ "docker", IN_CONTAINER("docker") },
	{ "docker-compose", IN_CONTAINER("docker") },
	{ "nerdctl", IN_CONTAINER("nerdctl") },
	{ "podman-remote", IN_CONTAINER("podman") },
	{ "srun", "put gpbpf inside it: srun sudo gpbpf record -o trace-%h.db -- CMD" },
	{ "sbatch", "put gpbpf in the script: srun sudo gpbpf record -o trace-%h.db -- CMD" },
	{ "kubectl", ON_NODE },
	{ "qsub", ON_NODE },
	{ "bsub", ON_NODE },
	{ "ssh", ON_NODE },
	{ "ray", ON_NODE },
	{ "systemctl", "run: sudo gpbpf record --cgroup /system.slice/NAME.service" },
	{ "systemd-run", "run: sudo gpbpf record --cgroup /system.slice/NAME.service" },
};

void silence__note_command(const struct process *process)
{
	for (size_t i = 0; i < G_N_ELEMENTS(delegators) && !process->model->delegation; i++)
		if (!g_strcmp0(process->row.name, delegators[i].name))
			process->model->delegation =
				g_strdup_printf("no CUDA calls: %s hands its work to another "
			                        "process, which is not its child; %s",
			                        delegators[i].name, delegators[i].advice);
}

static void note_unarmed(struct model *model)
{
	int64_t count = 0;

	FOR_EACH_VALUE(struct process, process, model->by_id)
		count += !process->cuda && process->kernels_donor;
	if (count)
		model__diagnose(
			model, (struct diagnosis){ SEVERITY_INFO, "not_armed", .count = count },
			"children of a CUDA process that called neither cuInit nor anything that "
			"failed got no probes on their launches, copies and syncs");
}

void silence__explain(struct model *model, bool was_narrow)
{
	if (was_narrow)
		note_unarmed(model);
	if (model->saw_call)
		return;
	if (model->delegation)
		model__diagnose(model, (struct diagnosis){ SEVERITY_WARNING, "delegated" }, "%s",
		                model->delegation);
	else if (!model->saw_driver)
		model__diagnose(model, (struct diagnosis){ SEVERITY_WARNING, "no_libcuda" },
		                "no CUDA calls: no traced process loaded libcuda; check that the "
		                "program uses the GPU, and run gpbpf status");
	else
		model__diagnose(model, (struct diagnosis){ SEVERITY_WARNING, "no_cuda_calls" },
		                "no CUDA calls: libcuda is loaded, but the processes were idle, "
		                "busy elsewhere, or inside one call the whole time");
}
