#include "uprobes/sites.h"

#include "tests/fuzz/fuzz.h"
#include "uprobes/getter.h"

static bool choose_sites(const struct machine *machine, const uint8_t *bytes, size_t size)
{
	struct decoder *decoder = decoder__new(machine);
	struct code code = { bytes, size, 0x1000 };
	struct instruction at;
	struct sites sites;

	getter__field(decoder, &code);
	if (sites__fall_back(decoder, &code, &sites))
		g_assert_cmpuint(sites.entry.offset - code.offset, <, size);

	bool proved = sites__prove(decoder, &code, &sites);

	if (proved) {
		g_assert_cmpuint(sites.entry.offset, !=, sites.exit.offset);
		g_assert_true(decoder__read(decoder, &code, sites.entry.offset, &at) &&
		              at.emulated);
		g_assert_true(decoder__read(decoder, &code, sites.exit.offset, &at) && at.emulated);
	}
	decoder__free(decoder);
	return proved;
}

static GBytes *x86_64_stub(void)
{
	static const char stub[] = "\x83\x3d\0\0\0\0\x01\x74\x15\x55\xff\x15\0\0\0\0\x85\xc0\x75"
				   "\x02\x5d\xc3\xe8\0\0\0\0\x5d\xc3\x90\xb8\x04\0\0\0\xc3";

	return g_bytes_new_static(stub, sizeof(stub) - 1);
}

static GBytes *aarch64_stub(void)
{
	/* adrp, ldr, cbnz, stp, blr, cbnz, ldp, ret, bl, b, mov, ret */
	static const uint32_t stub[] = { 0x90000009, 0xb9400129, 0x35000109, 0xa9bf7bfd,
		                         0xd63f0100, 0x35000060, 0xa8c17bfd, 0xd65f03c0,
		                         0x94000100, 0x17fffffd, 0x52800080, 0xd65f03c0 };

	return g_bytes_new_static(stub, sizeof(stub));
}

static bool run_x86_64(const uint8_t *bytes, size_t size)
{
	return choose_sites(&x86_64, bytes, size);
}

static bool run_aarch64(const uint8_t *bytes, size_t size)
{
	return choose_sites(&aarch64, bytes, size);
}

const struct fuzz_target x86_64_sites = { "x86_64_sites", x86_64_stub, run_x86_64, 3000 };
const struct fuzz_target aarch64_sites = { "aarch64_sites", aarch64_stub, run_aarch64, 3000 };
