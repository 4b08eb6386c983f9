#include "user/capture/opt_in.h"

#include "user/base/procfs.h"

struct opt_in {
	const char *option;
	const char *variable;
	const char *file;
	const char *how_to_build;
};

static const struct opt_in cupti = {
	"--gpu-times", CUPTI_VARIABLE, "libgpbpf-cupti.so",
	"install the CUDA toolkit, or pip's nvidia-cuda-cupti, and run make CUDA_INCLUDE=FOLDER"
};
static const struct opt_in nvtx = { "--nvtx-shim", NVTX_VARIABLE, "libgpbpf-nvtx.so", "run make" };

/* Beside the program in a build folder or a tarball, else where `make install` puts it. */
static char *find(const struct opt_in *library, GError **error)
{
	static const char *const places[] = { "..", "../../lib/gpbpf" };
	g_autofree char *program = procfs__link(getpid(), "exe");

	for (size_t i = 0; program && i < G_N_ELEMENTS(places); i++) {
		g_autofree char *path = g_build_filename(program, places[i], library->file, NULL);
		g_autofree char *plain = g_canonicalize_filename(path, NULL);

		if (!access(plain, R_OK))
			return g_steal_pointer(&plain);
	}
	fail(error, "%s needs %s, which this gpbpf was built without: %s", library->option,
	     library->file, library->how_to_build);
	return NULL;
}

static bool names(const struct opt_in *library, const char *value)
{
	return value && g_str_has_suffix(value, library->file);
}

static bool add(const struct opt_in *library, GStrv *environment, GError **error)
{
	const char *former = g_environ_getenv(*environment, library->variable);

	if (names(library, former))
		return true;
	if (former && *former)
		return fail(error, "%s needs %s, which already names %s: unset it", library->option,
		            library->variable, former);

	g_autofree char *path = find(library, error);

	if (path)
		*environment = g_environ_setenv(*environment, library->variable, path, true);
	return path;
}

bool opt_in__add_to(const struct interests *interests, GStrv *environment, GError **error)
{
	return (!interests->gpu_times || add(&cupti, environment, error)) &&
	       (!interests->nvtx_shim || add(&nvtx, environment, error));
}

static bool check(const struct opt_in *library, pid_t pid, GError **error)
{
	g_auto(GStrv) environment = procfs__strings(pid, "environ");
	g_autofree char *mappings = procfs__read(pid, "maps", NULL);

	if (names(library, g_environ_getenv(environment, library->variable)) ||
	    strstr(mappings ?: "", library->file))
		return true;

	g_autofree char *path = find(library, error);

	return path && fail(error,
	                    "%s cannot enter process %d, which is already running: leave the "
	                    "option out, or start the job with %s=%s",
	                    library->option, pid, library->variable, path);
}

bool opt_in__check(const struct interests *interests, pid_t pid, GError **error)
{
	return (!interests->gpu_times || check(&cupti, pid, error)) &&
	       (!interests->nvtx_shim || check(&nvtx, pid, error));
}
