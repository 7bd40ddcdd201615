/*
 * check_bursts COUNT COMMAND...: stops COMMAND COUNT times, computes a burst, and then
 * single-steps the real thread to see whether it takes those branches. The command first raises
 * SIGTRAP, when it is ready, and must run for as long as it is needed. Prints how the bursts ended.
 */
#include "record/look_ahead/hold.h"
#include "record/look_ahead/inmate.h"
#include "record/look_ahead/sandbox.h"

#include <stdio.h>

#ifdef __x86_64__
#include <Zydis/Zydis.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define BURST_LENGTH 256

static pid_t target;

static void require(bool holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "check_bursts: %s\n", what);
	_exit(1);
}

static uint64_t instruction_pointer(void)
{
	return (uint64_t)ptrace(PTRACE_PEEKUSER, target, offsetof(struct user, regs.rip), NULL);
}

static size_t instruction_length(uint64_t vaddr)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	const struct iovec ours = { bytes, sizeof(bytes) };
	const struct iovec theirs = { (void *)(uintptr_t)vaddr, sizeof(bytes) };
	ssize_t size = process_vm_readv(target, &ours, 1, &theirs, 1, 0);
	ZydisDecoder decoder;
	ZydisDecodedInstruction instruction;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	require(size > 0 && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes,
								       (size_t)size, &instruction)),
		"cannot decode");
	return instruction.length;
}

/** A step shows a branch by landing elsewhere; a repeated string instruction lands on itself. */
static void step_through(const struct pm_burst_part *burst)
{
	uint64_t from = instruction_pointer();
	for (size_t i = 0; i < burst->summary.branch_count;) {
		const struct pm_burst_branch *expected = &burst->branches[i];
		uint64_t next = from + instruction_length(from);
		int status;
		require(ptrace(PTRACE_SINGLESTEP, target, NULL, NULL) == 0 &&
				waitpid(target, &status, 0) == target && WIFSTOPPED(status) &&
				WSTOPSIG(status) == SIGTRAP,
			"a step did not end in a trap");
		uint64_t to = instruction_pointer();
		bool is_expected = from == expected->from_vaddr && to == expected->to_vaddr;
		if (!is_expected && to != next && to != from) {
			fprintf(stderr,
				"branch %zu went %" PRIx64 " -> %" PRIx64 ", not %" PRIx64
				" -> %" PRIx64 "\n",
				i, from, to, (uint64_t)expected->from_vaddr, expected->to_vaddr);
			require(false, "the burst is wrong");
		}
		i += is_expected;
		from = to;
	}
}

static void start_target(char **command)
{
	require((target = fork()) >= 0, "cannot fork");
	if (target == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execv(command[0], command);
		_exit(1);
	}
	int status;
	require(waitpid(target, &status, 0) == target &&
			ptrace(PTRACE_CONT, target, NULL, NULL) == 0 &&
			waitpid(target, &status, 0) == target &&
			ptrace(PTRACE_DETACH, target, NULL, NULL) == 0,
		"the command did not get ready");
}

const bool pm_main_serves_as_sandbox = true;

int main(int argc, char **argv)
{
	pm_inmate_serve_if_asked();
	require(argc >= 3, "usage: check_bursts COUNT COMMAND...");
	PM_AUTO(pm_sandbox) sandbox = NULL;
	require(!pm_sandbox_open(&sandbox), "cannot open a sandbox");
	start_target(argv + 2);
	static struct pm_burst_request request = { .length = BURST_LENGTH };
	static struct pm_burst_part burst;
	unsigned ends[PM_BURST_END_COUNT] = { 0 };
	uint64_t branches = 0;
	uint64_t released_vaddr = 0;
	for (long left = strtol(argv[1], NULL, 10); left > 0;) {
		usleep(200 + 37 * (unsigned)left % 500);
		struct pm_tracee tracee = { 0 };
		enum pm_hold_outcome outcome = pm_hold_begin(&tracee, target, &request.state);
		require(outcome == PM_HOLD_HELD ||
				(outcome == PM_HOLD_MISSED && kill(target, 0) == 0),
			"cannot hold the command");
		if (outcome != PM_HOLD_HELD)
			continue;
		/* Without a CPU meanwhile, it would give the same short burst over and over. */
		if (request.state.ip == released_vaddr) {
			require(pm_hold_end(&tracee), "the command died");
			continue;
		}
		require(pm_sandbox_begin(sandbox, target, target, &request) &&
				pm_sandbox_next(sandbox, &burst),
			"the sandbox failed");
		step_through(&burst);
		released_vaddr = instruction_pointer();
		require(pm_hold_end(&tracee), "the command died");
		ends[burst.summary.end]++;
		branches += burst.summary.branch_count;
		left--;
	}
	kill(target, SIGKILL);
	waitpid(target, NULL, 0);
	const char *const names[] = { "",	 "complete", "system_call", "absent",
				      "refused", "fault",    "limit" };
	printf("{\"branches\": %" PRIu64, branches);
	for (size_t end = PM_BURST_COMPLETE; end < PM_COUNTOF(names); end++)
		printf(", \"%s\": %u", names[end], ends[end]);
	puts("}");
	return 0;
}
#else
int main(void)
{
	fputs("check_bursts: look-ahead needs x86-64\n", stderr);
	return 1;
}
#endif
