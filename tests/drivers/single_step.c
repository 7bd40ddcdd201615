/*
 * single_step OUT PROGRAM [ARGUMENT...]
 *
 * Steps an x86-64 program from its entry point to its end, and writes every taken branch as
 * "branch FROM TO SIZE SP_CHANGE", after "map " and each line of its /proc/PID/maps. It knows
 * nothing of sampling, so it is the truth that profiles are checked against.
 */
#include "arch/branch_size.h"

#include <elf.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__

#define BREAKPOINT 0xcc

static FILE *open_process_file(pid_t child, const char *name)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/%s", child, name);
	FILE *file = fopen(path, "re");
	if (!file)
		exit(1);
	return file;
}

static uint64_t entry_point(pid_t child)
{
	FILE *file = open_process_file(child, "auxv");
	uint64_t pair[2] = { 0 };
	while (pair[0] != AT_ENTRY && fread(pair, sizeof(pair), 1, file) == 1)
		continue;
	fclose(file);
	return pair[1];
}

static void copy_mappings(pid_t child, FILE *out)
{
	FILE *file = open_process_file(child, "maps");
	for (char line[4200]; fgets(line, sizeof(line), file);)
		fprintf(out, "map %s", line);
	fclose(file);
}

static bool resume(pid_t child, int request, struct user_regs_struct *registers)
{
	int status;
	return ptrace(request, child, 0L, 0L) == 0 && waitpid(child, &status, 0) == child &&
	       WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP &&
	       ptrace(PTRACE_GETREGS, child, 0L, registers) == 0;
}

/** Runs through the dynamic loader at full speed. */
static bool run_to_entry(pid_t child, struct user_regs_struct *registers)
{
	uint64_t entry = entry_point(child);
	long code = ptrace(PTRACE_PEEKTEXT, child, entry, 0L);
	ptrace(PTRACE_POKETEXT, child, entry, (code & ~0xffL) | BREAKPOINT);
	if (!resume(child, PTRACE_CONT, registers))
		return false;
	registers->rip = entry;
	ptrace(PTRACE_POKETEXT, child, entry, code);
	return ptrace(PTRACE_SETREGS, child, 0L, registers) == 0;
}

static void step_to_end(pid_t child, struct user_regs_struct before, FILE *out)
{
	for (struct user_regs_struct after; resume(child, PTRACE_SINGLESTEP, &after);
	     before = after) {
		const long code[] = { ptrace(PTRACE_PEEKTEXT, child, before.rip, 0L),
				      ptrace(PTRACE_PEEKTEXT, child, before.rip + 8, 0L) };
		unsigned size = pm_branch_size(PM_ARCH_X86_64, (const uint8_t *)code, sizeof(code));
		if (size && after.rip != before.rip + size)
			fprintf(out, "branch %llu %llu %u %lld\n", before.rip, after.rip, size,
				(long long)(after.rsp - before.rsp));
	}
}

int main(int argc, char **argv)
{
	FILE *out = argc > 2 ? fopen(argv[1], "we") : NULL;
	if (!out)
		return 2;
	pid_t child = fork();
	if (child == 0) {
		setenv("LD_BIND_NOW", "1", 1);
		ptrace(PTRACE_TRACEME, 0, 0L, 0L);
		execv(argv[2], argv + 2);
		_exit(127);
	}
	struct user_regs_struct registers;
	bool has_started = child > 0 && waitpid(child, NULL, 0) == child &&
			   ptrace(PTRACE_SETOPTIONS, child, 0L, (long)PTRACE_O_EXITKILL) == 0 &&
			   run_to_entry(child, &registers);
	if (has_started) {
		copy_mappings(child, out);
		step_to_end(child, registers, out);
	}
	return fclose(out) == 0 && has_started ? 0 : 1;
}

#else

int main(void)
{
	fputs("single_step runs only on x86-64\n", stderr);
	return 1;
}

#endif
