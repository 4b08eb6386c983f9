#include "user/base/text.h"
#include "tests/unit/unit.h"
#include "user/symbols/demangle.h"

static int64_t duration(const char *text)
{
	int64_t ns;

	return text__parse_duration(text, &ns, NULL) ? ns : NONE;
}

static int64_t size(const char *text)
{
	int64_t bytes;

	return text__parse_size(text, &bytes, NULL) ? bytes : NONE;
}

TEST(text, durations_as_people_type_them)
{
	g_assert_cmpint(duration("500ms"), ==, 500 * NS_PER_MS);
	g_assert_cmpint(duration(" 1.5 m "), ==, 90 * NS_PER_S);
	g_assert_cmpint(duration("1h30m"), ==, 5400 * NS_PER_S);
	g_assert_cmpint(duration("10"), ==, 10 * NS_PER_S);
	for (const char *const *bad =
	             (const char *[]){ "", "s", "-1s", "nan", "1e30s", "5x", NULL };
	     *bad; bad++)
		g_assert_cmpint(duration(*bad), ==, NONE);
}

TEST(text, sizes_as_people_type_them)
{
	g_assert_cmpint(size("512M"), ==, 512 << 20);
	g_assert_cmpint(size("1.5 gb"), ==, 3 << 29);
	g_assert_cmpint(size("1e30G"), ==, NONE);
}

TEST(text, random_bytes_become_printable)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);

	for (int round = 0; round < 2000; round++) {
		char bytes[12] = { 0 };

		for (size_t i = 0; i < sizeof(bytes) - 1; i++)
			bytes[i] = (char)g_rand_int_range(random, 1, 256);

		g_autofree char *printable = text__printable(bytes);
		g_autofree char *fitted = text__fit(printable, 9);

		g_assert_true(g_utf8_validate(fitted, -1, NULL));
		g_assert_cmpint(text__width(fitted), <=, 9);
		for (const char *at = printable; *at; at = g_utf8_next_char(at))
			g_assert_false(g_unichar_iscntrl(g_utf8_get_char(at)));
	}
}

TEST(demangle, a_name_of_sixteen_kibibytes)
{
	g_autoptr(GString) name = g_string_new("_Z4gemmI");

	while (name->len < 16384)
		g_string_append(name, "N7cutlass4gemm11threadblock13MmaMultistageILi128ELi64EfEE");
	g_string_append(name, "Evv");

	g_autofree char *demangled = demangle(name->str);

	g_assert_true(g_str_has_prefix(demangled, "void gemm<cutlass::gemm::threadblock::Mma"));
	assert_text(demangle__short(name->str), "gemm");
}

TEST(demangle, a_name_that_expands_without_end_stays_as_it_is)
{
	g_autoptr(GString) name = g_string_new("_Z1f1a1bIS_S_E");

	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVW"; *digit; digit++)
		g_string_append_printf(name, "S0_IS%c_S%c_E", *digit, *digit);
	assert_text(demangle(name->str), name->str);
}
