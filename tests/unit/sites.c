#include "uprobes/sites.h"
#include "tests/unit/unit.h"

enum {
	BASE = 0x1000
};

static bool analyse(const void *bytes, size_t size, bool fall_back, struct sites *sites)
{
	struct decoder *decoder = decoder__new(&x86_64);
	struct code code = { bytes, size, BASE };
	bool found = (fall_back ? sites__fall_back : sites__prove)(decoder, &code, sites);

	decoder__free(decoder);
	return found;
}

#define PROVE(text, sites) analyse(text, sizeof(text) - 1, false, sites)
#define FALL_BACK(text, sites) analyse(text, sizeof(text) - 1, true, sites)

#define PUSH_RBP "\x55"
#define CALL_TABLE "\xff\x15\0\0\0\0"
#define TEST_EAX "\x85\xc0"
#define POP_AND_RETURN "\x5d\xc3"
#define SKIP_RETURN_IF_FAILED "\x75\x02"
#define LOG "\xe8\0\0\0\0"
#define TAIL TEST_EAX SKIP_RETURN_IF_FAILED POP_AND_RETURN LOG POP_AND_RETURN

TEST(sites, of_a_plain_stub)
{
	struct sites sites;

	g_assert_true(PROVE(PUSH_RBP CALL_TABLE TAIL, &sites));
	g_assert_cmpuint(sites.entry.offset, ==, BASE);
	g_assert_cmpuint(sites.exit.offset, ==, BASE + 9);
	g_assert_cmpuint(sites.error.offset, ==, BASE + 13);
	g_assert_true(sites.error.on_call);
}

TEST(sites, the_stack_has_moved_by_the_entry)
{
	struct sites sites;

	g_assert_true(
		PROVE("\x48\x83\xec\x18" PUSH_RBP CALL_TABLE TAIL, &sites)); /* sub $24, %rsp */
	g_assert_cmpint(sites.stack_growth, ==, 24);
}

TEST(sites, no_entry_after_an_argument_changes)
{
	struct sites sites;

	g_assert_false(PROVE("\x31\xff" PUSH_RBP CALL_TABLE TAIL, &sites)); /* xor %edi, %edi */
}

TEST(sites, no_exit_after_the_result_is_overwritten)
{
	struct sites sites;

	g_assert_false(PROVE(PUSH_RBP CALL_TABLE "\x89\xf8" TAIL, &sites)); /* mov %edi, %eax */
}

TEST(sites, no_exit_in_a_retry_loop)
{
	struct sites sites;

	g_assert_false(PROVE(PUSH_RBP CALL_TABLE TEST_EAX "\x75\xf6" POP_AND_RETURN, &sites));
}

TEST(sites, a_fallback_avoids_the_five_byte_nop)
{
	struct sites sites;

	g_assert_true(FALL_BACK("\x0f\x1f\x44\0\0\x31\xc0\xc3", &sites));
	g_assert_cmpuint(sites.entry.offset, ==, BASE + 5);
	g_assert_cmpint(sites.return_count, ==, 1);
}

TEST(sites, a_tail_call_has_no_returns)
{
	struct sites sites;

	g_assert_true(FALL_BACK("\xff\x25\0\0\0\0", &sites));
	g_assert_cmpint(sites.return_count, ==, 0);
}

static bool is_emulated_opcode(uint8_t first)
{
	return first == 0x41 || first == 0x0f || first == 0xe8 || first == 0xe9 || first == 0xeb ||
	       (first & 0xf8) == 0x50 || (first & 0xf0) == 0x70;
}

TEST(sites, of_damaged_stubs_are_on_emulated_instructions)
{
	static const char stub[] = PUSH_RBP CALL_TABLE TAIL;
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	int proofs = 0;

	for (int round = 0; round < 3000; round++) {
		g_autofree uint8_t *bytes = g_memdup2(stub, sizeof(stub));
		struct sites sites;

		for (int i = 0; i <= round % 3; i++)
			bytes[g_rand_int_range(random, 0, sizeof(stub))] = g_rand_int(random);
		analyse(bytes, sizeof(stub), true, &sites);
		if (!analyse(bytes, sizeof(stub), false, &sites))
			continue;
		proofs++;
		g_assert_cmpuint(sites.exit.offset - BASE, <, sizeof(stub));
		g_assert_true(is_emulated_opcode(bytes[sites.entry.offset - BASE]));
		g_assert_true(is_emulated_opcode(bytes[sites.exit.offset - BASE]));
	}
	g_assert_cmpint(proofs, >, 100);
}
