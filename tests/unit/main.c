#include "tests/unit/unit.h"

static struct {
	const char *path;
	GTestFunc run;
} tests[256];
static int test_count;

void unit__register(const char *path, GTestFunc test)
{
	tests[test_count].path = path;
	tests[test_count++].run = test;
}

int main(int count, char **arguments)
{
	g_test_init(&count, &arguments, NULL);
	for (int i = 0; i < test_count; i++)
		g_test_add_func(tests[i].path, tests[i].run);
	return g_test_run();
}
