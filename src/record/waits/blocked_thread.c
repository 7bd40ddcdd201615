#include "record/waits/blocked_thread.h"

#include "arch/registers.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/kernel.h"
#include "os/task.h"

#include <sys/uio.h>
#include <sys/utsname.h>

#define PIECE_BYTES 4096 /* no page is smaller */
#define MOST_PIECES 8

struct blocked_thread {
	uint64_t sp;
	uint64_t ip;
	size_t stack_bytes;
	uint8_t stack[MOST_PIECES * PIECE_BYTES];
};

/** The file `syscall` holds "running", or numbers of which the last two are these. */
static void parse_pointers(const char *text, struct blocked_thread *thread)
{
	while ((text = strstr(text, " 0x"))) {
		text += strlen(" 0x");
		thread->sp = thread->ip;
		pm_text_scan_u64(&text, 16, &thread->ip);
	}
}

/** The kernel stops at the first piece that is not mapped, which is where the stack ends. */
static void copy_stack(pid_t tid, struct blocked_thread *thread)
{
	struct iovec pieces[MOST_PIECES];
	uint64_t start = thread->sp;
	for (size_t i = 0; i < MOST_PIECES; i++) {
		size_t size = PIECE_BYTES - start % PIECE_BYTES;
		pieces[i] = (struct iovec){ (void *)(uintptr_t)start, size };
		start += size;
	}
	const struct iovec copy = { thread->stack, sizeof(thread->stack) };
	ssize_t size = process_vm_readv(tid, &copy, 1, pieces, MOST_PIECES, 0);
	thread->stack_bytes = (size_t)PM_MAX(size, 0) & ~(size_t)7;
}

/** False if the thread runs. Leaves `ip` 0 where this user may not look at it. */
static bool look_at(struct pm_record_stamp *stamp, const struct perf_event_attr *attr,
		    struct blocked_thread *thread)
{
	PM_SCOPED(pm_buffer) before = { 0 };
	PM_SCOPED(pm_buffer) after = { 0 };
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		pm_kernel_read(&before, "/proc/%d/task/%d/syscall", stamp->pid, stamp->tid);
	parse_pointers(pm_buffer_string(&before), thread);
	stamp->time_ns = pm_clock_ns(attr->clockid);
	if (!thread->ip) {
		char state = pm_task_stat_of(stamp->pid, stamp->tid).state;
		return state && !strchr("RZX", state);
	}
	copy_stack(stamp->tid, thread);
	pm_kernel_read(&after, "/proc/%d/task/%d/syscall", stamp->pid, stamp->tid);
	return pm_text_equal(pm_buffer_string(&before), pm_buffer_string(&after));
}

static void pack_registers(const struct blocked_thread *thread, uint64_t mask,
			   struct pm_packer *out)
{
	struct utsname system = { 0 };
	uname(&system);
	bool is_32_bit = thread->sp <= UINT32_MAX;
	const struct pm_register_layout *layout =
		pm_register_layout(pm_architecture_from_name(system.machine), is_32_bit);
	if (!thread->ip || !layout || !layout->word_size) {
		pm_pack_u64(out, PERF_SAMPLE_REGS_ABI_NONE);
		return;
	}
	pm_pack_u64(out, is_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64);
	for (; mask; mask &= mask - 1) {
		int bit = __builtin_ctzll(mask);
		bool is_sp = bit < layout->from_perf_count &&
			     layout->from_perf[bit] == layout->stack_pointer;
		pm_pack_u64(out, bit == layout->perf_program_counter ? thread->ip :
				 is_sp				     ? thread->sp :
								       0);
	}
}

/** One spare word shows that the copy reaches the end of the stack. */
static void pack_stack(const struct blocked_thread *thread, struct pm_packer *out)
{
	bool is_cut = thread->sp % PIECE_BYTES + thread->stack_bytes + 8 > sizeof(thread->stack);
	size_t spare = thread->stack_bytes && !is_cut ? 8 : 0;
	pm_pack_u64(out, thread->stack_bytes + spare);
	pm_buffer_bytes(&out->bytes, thread->stack, thread->stack_bytes);
	pm_buffer_fill(&out->bytes, 0, spare);
	if (thread->stack_bytes)
		pm_pack_u64(out, thread->stack_bytes);
}

void pm_pack_blocked_thread(pid_t pid, pid_t tid, uint64_t id, const struct perf_event_attr *attr,
			    struct pm_packer *out)
{
	struct pm_record_stamp stamp = { pid, tid };
	struct blocked_thread thread;
	memset(&thread, 0, offsetof(struct blocked_thread, stack));
	if (!look_at(&stamp, attr, &thread))
		return;
	size_t start =
		pm_pack_record_begin(out, PM_RECORD_SAMPLE, PM_MODE_USER | PM_MISC_SWITCH_OUT);
	pm_pack_u64(out, id);
	pm_pack_u64(out, thread.ip);
	pm_pack_stamp(stamp, attr->sample_type, out);
	pm_pack_u64(out, 1); /* the period */
	pm_pack_u64(out, 0); /* the call chain */
	if (attr->sample_type & PERF_SAMPLE_STACK_USER) {
		pack_registers(&thread, attr->sample_regs_user, out);
		pack_stack(&thread, out);
	}
	pm_pack_record_end(out, start);
}
