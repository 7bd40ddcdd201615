#include "record/agent/surroundings.h"

#include "record/agent/system.h"

#include <fcntl.h>
#include <link.h>
#include <sys/resource.h>
#include <unistd.h>

/* A lane takes about 16 MiB of addresses. */
#define LEAST_MEMORY_LIMIT (256 * PM_MIB)
/* Where the signal of a perf event finds no room in the queue, the kernel sends a fatal SIGIO. */
#define LEAST_QUEUED_SIGNALS 1024

#pragma weak _r_debug

/** What follows @prefix in @text, or NULL if that does not start with it. */
static const char *skip(const char *text, const char *prefix)
{
	while (*prefix && *text == *prefix)
		text++, prefix++;
	return *prefix ? NULL : text;
}

/** What follows the first @word in @text, or NULL. */
static const char *find_after(const char *text, const char *word)
{
	const char *rest = NULL;
	for (; text && *text && !rest; text++)
		rest = skip(text, word);
	return rest;
}

/** The number after @name in @text, or UINT64_MAX. */
static uint64_t find_field(const char *text, const char *name)
{
	const char *digit = find_after(text, name);
	uint64_t number = digit ? 0 : UINT64_MAX;
	for (; digit && *digit >= '0' && *digit <= '9'; digit++)
		number = 10 * number + (uint64_t)(*digit - '0');
	return number;
}

static bool read_start(const char *path, char *text, size_t capacity)
{
	long fd = PM_SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	long size = fd < 0 ? 0 : PM_SYSCALL(read, fd, text, capacity - 1);
	if (fd >= 0)
		PM_SYSCALL(close, fd);
	text[PM_MAX(size, 0)] = '\0';
	return size > 0;
}

struct pm_supervision pm_supervision_read(void)
{
	char text[8 * PM_KIB];
	if (!read_start("/proc/thread-self/status", text, sizeof(text)))
		return (struct pm_supervision){ .seccomp_filters = UINT64_MAX };
	uint64_t mode = find_field(text, "\nSeccomp:\t");
	bool is_filtered = mode != 0 && mode != UINT64_MAX;
	return (struct pm_supervision){
		.seccomp_filters = is_filtered ? find_field(text, "\nSeccomp_filters:\t") : 0,
		.is_traced = !find_after(text, "\nTracerPid:\t0"),
	};
}

bool pm_thread_wants_cpu(int32_t tid)
{
	static const char before[] = "/proc/self/task/";
	char path[] = "/proc/self/task/0123456789/status";
	char *start = path + sizeof(path) - sizeof("/status");
	for (; tid > 0; tid /= 10)
		*--start = (char)('0' + tid % 10);
	start = memmove(start - (sizeof(before) - 1), before, sizeof(before) - 1);
	char text[256];
	return read_start(start, text, sizeof(text)) && find_after(text, "\nState:\tR");
}

uint64_t pm_soft_limit(int resource)
{
	uint64_t limits[2] = { UINT64_MAX };
	PM_SYSCALL(prlimit64, 0, resource, NULL, limits);
	return limits[0];
}

bool pm_limits_are_tight(void)
{
	return pm_soft_limit(RLIMIT_AS) < LEAST_MEMORY_LIMIT ||
	       pm_soft_limit(RLIMIT_DATA) < LEAST_MEMORY_LIMIT ||
	       pm_soft_limit(RLIMIT_SIGPENDING) < LEAST_QUEUED_SIGNALS;
}

bool pm_locked_memory_is_tight(void)
{
	return pm_soft_limit(RLIMIT_MEMLOCK) < LEAST_MEMORY_LIMIT;
}

bool pm_program_has_own_runtime(void)
{
	const struct link_map *program = &_r_debug ? _r_debug.r_map : NULL;
	for (const Elf64_Dyn *entry = program ? program->l_ld : NULL; entry; entry++) {
		if (entry->d_tag == DT_NEEDED || entry->d_tag == DT_NULL)
			return entry->d_tag == DT_NULL;
	}
	return false;
}

const char *pm_variable_find(const char *prefix)
{
	const char *value = NULL;
	for (char **variable = environ; variable && *variable && !value; variable++)
		value = skip(*variable, prefix);
	return value;
}

bool pm_is_under_valgrind(void)
{
	return find_after(pm_variable_find("LD_PRELOAD="), "/vgpreload_core-");
}
