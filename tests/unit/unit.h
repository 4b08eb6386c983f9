/* Each file registers its tests before main() runs them. */
#pragma once

#include "user/base/base.h"

void unit__register(const char *path, GTestFunc test);

#define TEST(suite, name)                                                                          \
	static void test_##name(void);                                                             \
	__attribute__((constructor)) static void register_##name(void)                             \
	{                                                                                          \
		unit__register("/" #suite "/" #name, test_##name);                                 \
	}                                                                                          \
	static void test_##name(void)

#define assert_text(expression, expected)                                                          \
	do {                                                                                       \
		g_autofree char *text_ = (expression);                                             \
		g_assert_cmpstr(text_, ==, expected);                                              \
	} while (0)
