/*
 * damage FILE COUNT
 *
 * Gives the fuzzer's entry point COUNT seeded cuts of FILE, and COUNT copies with a few bytes
 * changed. Each may take ten seconds of CPU. The last one tried stays in $FUZZ_FILE.
 */
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "fuzzer.h"

#include <stdio.h>
#include <sys/time.h>

static void try_input(const uint8_t *data, size_t size)
{
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = 10 }, NULL);
	LLVMFuzzerTestOneInput(data, size);
}

/** Half of the places lie near either end, where the header and the features are. */
static size_t pick_place(uint64_t *seed, size_t size)
{
	uint64_t random = pm_hash_u64(++*seed);
	size_t near = (random >> 2) % PM_MIN(size, 4096);
	if (random % 4 < 2)
		return (random >> 2) % size;
	return random % 4 == 2 ? near : size - 1 - near;
}

int main(int argc, char **argv)
{
	uint64_t count;
	PM_SCOPED(pm_buffer) original = { 0 };
	if (argc != 3 || !pm_text_parse_u64(argv[2], &count) ||
	    pm_file_read_whole(argv[1], PM_GIB, &original) || !original.size)
		return 2;
	PM_SCOPED(pm_buffer) changed = { 0 };
	uint64_t seed = original.size;
	for (uint64_t round = 0; round < count; round++) {
		try_input(original.data, pick_place(&seed, original.size));
		changed.size = 0;
		pm_buffer_bytes(&changed, original.data, original.size);
		for (uint64_t edit = 0; edit <= round % 16; edit++)
			changed.data[pick_place(&seed, changed.size)] = (uint8_t)pm_hash_u64(~seed);
		try_input(changed.data, changed.size);
	}
	printf("%s\n", argv[2]);
	return 0;
}
