/* The same exports as stubs.S has, for arm64, in whatever form the compiler gives them. */
#include "standin.h"

#define WORDS                                                                                      \
	uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g,        \
		uint64_t h, uint64_t i, uint64_t j, uint64_t k

/* A test of the flags, or a branch on a register's being 0. */
#ifdef GUARD_ON_ZERO
#define IS_SHUT_DOWN standin_is_shut_down
#else
#define IS_SHUT_DOWN (standin_is_shut_down == 1)
#endif

extern __attribute__((visibility("hidden"))) int standin_is_shut_down;

__attribute__((noinline)) static void log_failure(int result)
{
	asm volatile("" : : "r"(result));
}

#define EXPORT(symbol, implementation, polled)                                                     \
	extern int symbol##_target(WORDS) asm("standin_" #implementation);                         \
	static int (*volatile symbol##_slot)(WORDS) = symbol##_target;                             \
	PUBLIC int symbol(WORDS)                                                                   \
	{                                                                                          \
		if (__builtin_expect(IS_SHUT_DOWN, false))                                         \
			return 4;                                                                  \
                                                                                                   \
		int result = symbol##_slot(a, b, c, d, e, f, g, h, i, j, k);                       \
                                                                                                   \
		if (__builtin_expect(result && !((polled) && result == 600), false))               \
			log_failure(result);                                                       \
		return result;                                                                     \
	}
#include "exports.def"
