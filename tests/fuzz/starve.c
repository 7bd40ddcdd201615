/*
 * starve STRIDE OUTPUT COMMAND...
 *
 * Runs a perfmill command that writes OUTPUT, failing its first allocation, then the one STRIDE
 * later, and so on. Each run must either fail and write nothing, or write what an undisturbed run
 * writes. Prints how many runs failed.
 */
#include "base/file.h"
#include "base/text.h"
#include "cli/dispatch.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static atomic_long allocations_left = -1;

#define WRAP(type, name, parameters, arguments)                  \
	type __real_##name parameters;                           \
	type __wrap_##name parameters;                           \
	type __wrap_##name parameters                            \
	{                                                        \
		if (atomic_fetch_sub(&allocations_left, 1) != 0) \
			return __real_##name arguments;          \
		errno = ENOMEM;                                  \
		return NULL;                                     \
	}

WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(char *, strdup, (const char *text), (text))
WRAP(char *, strndup, (const char *text, size_t size), (text, size))

/** Moves the output into @out. False when there is none. */
static bool take_output(const char *path, struct pm_buffer *out)
{
	PM_AUTO(pm_error) error = pm_file_read_whole(path, PM_GIB, out);
	unlink(path);
	return !error;
}

int main(int argc, char **argv)
{
	uint64_t stride;
	PM_SCOPED(pm_buffer) expected = { 0 };
	if (argc < 4 || !pm_text_parse_u64(argv[1], &stride))
		return 2;
	const char *output = argv[2];
	argv[2] = "perfmill";
	if (dispatch(argc - 2, argv + 2) != 0 || !take_output(output, &expected))
		return 2;
	uint64_t failures = 0;
	for (long allowed = 0;; allowed += (long)stride) {
		allocations_left = allowed;
		int status = dispatch(argc - 2, argv + 2);
		if (atomic_exchange(&allocations_left, -1) >= 0)
			break;
		PM_SCOPED(pm_buffer) found = { 0 };
		bool has_output = take_output(output, &found);
		bool is_right = has_output && found.size == expected.size &&
				memcmp(found.data, expected.data, found.size) == 0;
		failures += status != 0;
		if (status == 0 ? !is_right : status != 1 || has_output) {
			printf("allocation %ld: status %d, %s output\n", allowed, status,
			       has_output ? "a wrong" : "no");
			return 1;
		}
	}
	printf("%" PRIu64 "\n", failures);
	return 0;
}
