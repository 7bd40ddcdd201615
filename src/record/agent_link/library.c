#include "record/agent_link/library.h"

#include "base/file.h"
#include "base/text.h"
#include "os/own_library.h"
#include "os/program.h"
#include "record/agent/protocol.h"

#include <elf.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MAX_PROGRAM_HEADERS 64

struct pm_error *pm_agent_library_find(struct pm_arena *arena, const char **out_path)
{
#ifndef __x86_64__
	return pm_error_new(PM_EUNSUPPORTED, "it runs only on x86-64");
#endif
	return pm_own_library_find(PM_AGENT_FILE_NAME, arena, out_path);
}

static bool has_interpreter(int fd, const Elf64_Ehdr *header)
{
	Elf64_Phdr segments[MAX_PROGRAM_HEADERS];
	size_t size = 0;
	pm_error_free(pm_file_read_at(fd, header->e_phoff, segments, sizeof(segments), &size));
	for (size_t i = 0; i < PM_MIN(header->e_phnum, size / sizeof(*segments)); i++) {
		if (segments[i].p_type == PT_INTERP)
			return true;
	}
	return false;
}

static bool gains_privileges(int fd)
{
	struct stat status;
	if (fstat(fd, &status) != 0)
		return false;
	return ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
	       ((status.st_mode & S_ISGID) && status.st_gid != getgid()) ||
	       (getuid() != 0 && fgetxattr(fd, "security.capability", NULL, 0) > 0);
}

struct pm_error *pm_agent_library_check_program(const char *name)
{
	PM_SCOPED(pm_buffer) path = { 0 };
	if (strchr(name, '/'))
		pm_buffer_text(&path, name);
	else
		pm_program_find(name, &path);
	PM_AUTO_CLOSE int fd = -1;
	Elf64_Ehdr header = { 0 };
	size_t size = 0;
	PM_AUTO(pm_error) error = pm_file_open_regular(pm_buffer_string(&path), &fd, NULL);
	if (!error)
		error = pm_file_read(fd, &header, sizeof(header), &size);
	/* A script gets the benefit of the doubt, and the exec reports a missing program. */
	if (error || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return NULL;
	/* The dynamic loader, when it is run by name, has no interpreter either. */
	const char *obstacle = NULL;
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64)
		obstacle = "is no 64-bit x86 program";
	else if (gains_privileges(fd))
		obstacle = "gains privileges when it starts";
	else if (!has_interpreter(fd, &header) &&
		 !pm_text_starts_with(pm_text_base_name(name), "ld-"))
		obstacle = "is linked statically";
	return obstacle ? pm_error_new(PM_EUNSUPPORTED, "%s %s", name, obstacle) : NULL;
}

static struct pm_error *add_variable(const char *name, const char *first, const char *second,
				     struct pm_arena *arena, pm_string_list *out)
{
	bool has_both = first && *first && second && *second;
	const char *variable = pm_arena_printf(arena, "%s=%s%s%s", name, first ? first : "",
					       has_both ? ":" : "", second ? second : "");
	PM_TRY_ALLOC(variable);
	return PM_VECTOR_PUSH(out, variable);
}

/**
 * glibc's loader puts the kind of processor in place of $PLATFORM, and musl's takes it as it is.
 * So a 32-bit program gets an empty library, where it would complain of ours. NULL without memory.
 */
static const char *name_for_any_platform(const char *path, struct pm_arena *arena)
{
	static const char *const platforms[] = { "i686", "x86_64", "haswell", "xeon_phi",
						 "$PLATFORM" };
	const char *name = NULL;
	for (size_t i = 0; i < PM_COUNTOF(platforms); i++) {
		name = pm_arena_printf(arena, "%.*s%s/" PM_AGENT_FILE_NAME,
				       (int)(pm_text_base_name(path) - path), path, platforms[i]);
		if (name && access(name, R_OK) != 0)
			return path;
	}
	return name;
}

/** What we were given in LD_PRELOAD, but for agents, of which a process must have only one. */
static void put_other_preloads(struct pm_buffer *out)
{
	const char *next = getenv("LD_PRELOAD");
	for (size_t size; next && *next; next += size + (next[size] != '\0')) {
		size = strcspn(next, ": ");
		if (size && !memmem(next, size, PM_AGENT_FILE_NAME, strlen(PM_AGENT_FILE_NAME)))
			pm_buffer_printf(out, "%s%.*s", out->size ? ":" : "", (int)size, next);
	}
}

struct pm_error *pm_agent_library_environment(const char *path, const char *setting,
					      struct pm_arena *arena, pm_string_list *out)
{
	for (char **variable = environ; *variable; variable++) {
		if (!pm_text_starts_with(*variable, "LD_PRELOAD=") &&
		    !pm_text_starts_with(*variable, "ASAN_OPTIONS=") &&
		    !pm_text_starts_with(*variable, PM_AGENT_VARIABLE "="))
			PM_TRY(PM_VECTOR_PUSH(out, *variable));
	}
	PM_SCOPED(pm_buffer) others = { 0 };
	put_other_preloads(&others);
	PM_TRY(pm_buffer_check(&others));
	PM_TRY_ALLOC(path = name_for_any_platform(path, arena));
	/* Last, since the agent passes some calls straight to the kernel. */
	PM_TRY(add_variable("LD_PRELOAD", pm_buffer_string(&others), path, arena, out));
	/* The agent has this as a default too, but a program may have defaults of its own. */
	PM_TRY(add_variable("ASAN_OPTIONS", PM_AGENT_ASAN_OPTIONS, getenv("ASAN_OPTIONS"), arena,
			    out));
	PM_TRY(add_variable(PM_AGENT_VARIABLE, setting, NULL, arena, out));
	return PM_VECTOR_PUSH(out, NULL);
}

struct pm_error *pm_agent_library_put_asleep(struct pm_buffer *out)
{
	PM_SCOPED(pm_arena) arena = { 0 };
	const char *path = NULL;
	PM_TRY(pm_agent_library_find(&arena, &path));
	if (pm_own_library_is_linked(path))
		return pm_error_new(
			PM_EUNSUPPORTED,
			"a service needs a lasting path in LD_PRELOAD; install perfmill "
			"in one without a space, a colon or a dollar sign");
	pm_buffer_printf(out, "LD_PRELOAD=%s\n" PM_AGENT_VARIABLE "=" PM_AGENT_ASLEEP "\n", path);
	return pm_buffer_check(out);
}
