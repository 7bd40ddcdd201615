#include "resolve/unwind_tally.h"

#include <inttypes.h>
#include <stdio.h>

#define LARGEST_DUMP 65528
/* The kernel shrinks a dump until the whole sample fits in 64 KiB. */
#define NEARLY_LARGEST_DUMP (LARGEST_DUMP - PM_DUMP_SIZE_STEP / 2)
/* Every sample pays for the size, so the advice leaves out the deepest twentieth. */
#define OUTLIER_DIVISOR 20

void pm_unwind_tally_want(struct pm_unwind_tally *tally, uint64_t dump_size, uint64_t wanted_size)
{
	uint64_t step = (PM_MAX(wanted_size, dump_size + 1) - 1) / PM_DUMP_SIZE_STEP;
	if (dump_size >= NEARLY_LARGEST_DUMP || step >= PM_DUMP_SIZE_STEPS)
		step = PM_DUMP_SIZE_STEPS - 1;
	tally->wanted_sizes[step]++;
	tally->dump_size = PM_MAX(tally->dump_size, dump_size);
}

void pm_unwind_tally_add(struct pm_unwind_tally *sum, const struct pm_unwind_tally *part)
{
	for (size_t i = 0; i < PM_UNWIND_END_COUNT; i++)
		sum->ends[i] += part->ends[i];
	for (size_t i = 0; i < PM_DUMP_SIZE_STEPS; i++)
		sum->wanted_sizes[i] += part->wanted_sizes[i];
	sum->dump_size = PM_MAX(sum->dump_size, part->dump_size);
	sum->unsupported = PM_MAX(sum->unsupported, part->unsupported);
}

static void word_size_advice(const struct pm_unwind_tally *tally, char *text, size_t size)
{
	uint64_t left = tally->ends[PM_UNWIND_DUMP_TOO_SMALL];
	uint64_t outliers = left / OUTLIER_DIVISOR;
	size_t steps = 0;
	while (left > outliers && steps < PM_DUMP_SIZE_STEPS)
		left -= tally->wanted_sizes[steps++];

	if (tally->dump_size >= NEARLY_LARGEST_DUMP)
		snprintf(text, size,
			 "perf copies no more, so build with frame pointers and record with -g");
	else
		snprintf(text, size, "record with --call-graph dwarf,%zu%s",
			 PM_MIN(steps * PM_DUMP_SIZE_STEP, LARGEST_DUMP),
			 steps == PM_DUMP_SIZE_STEPS ?
				 " (the most that perf copies; deeper stacks need frame pointers)" :
				 "");
}

static void report_end(const struct pm_unwind_tally *tally, enum pm_unwind_end end,
		       const char *cause, struct pm_notes *notes)
{
	uint64_t count = tally->ends[end];
	uint64_t total = 0;
	for (size_t i = 0; i < PM_UNWIND_END_COUNT; i++)
		total += tally->ends[i];
	if (!count)
		return;
	double percent = 100.0 * (double)count / (double)total;
	/* Nearly every recording has a few samples from inside its first exec. */
	bool is_usual = end == PM_UNWIND_UNMAPPED && percent <= 1;
	pm_notes_add(notes, is_usual ? PM_NOTE_DETAIL : PM_NOTE_WARNING,
		     "%" PRIu64 " of %" PRIu64 " stacks (%s%.1f%%) %s truncated: %s", count, total,
		     percent < 0.1 ? "under " : "", PM_MAX(percent, 0.1), count == 1 ? "is" : "are",
		     cause);
}

void pm_unwind_tally_report(const struct pm_unwind_tally *tally, struct pm_notes *notes)
{
	char advice[128];
	char cause[256];
	word_size_advice(tally, advice, sizeof(advice));
	snprintf(cause, sizeof(cause), "deeper than the %" PRIu64 " bytes that were copied; %s",
		 tally->dump_size, advice);
	report_end(tally, PM_UNWIND_DUMP_TOO_SMALL, cause, notes);
	report_end(
		tally, PM_UNWIND_NOT_COPIED,
		"the callers are on another stack, or behind a page that the kernel could not copy",
		notes);
	report_end(tally, PM_UNWIND_RED_ZONE,
		   "a function keeps its frame's address below the stack pointer, in the red zone, "
		   "which the kernel does not copy",
		   notes);
	report_end(tally, PM_UNWIND_NO_BINARY,
		   "unwinding reached a binary that is missing; give it with --symfs or --binary",
		   notes);
	report_end(tally, PM_UNWIND_NO_RULE,
		   "unwinding reached code without usable unwind tables; build with "
		   "-fasynchronous-unwind-tables, or give its debug file with --debug-dir",
		   notes);
	report_end(tally, PM_UNWIND_UNMAPPED,
		   "they start in no recorded mapping, as happens during an exec", notes);
	report_end(tally, PM_UNWIND_TOO_DEEP, "they have more frames than perfmill keeps", notes);
	pm_notes_count(notes, PM_NOTE_WARNING, tally->ends[PM_UNWIND_UNSUPPORTED],
		       "%s stack dumps are not unwound (only x86-64, i386 and AArch64 are), which "
		       "leaves {count} sample{s} without user callers; record with --call-graph fp",
		       pm_architecture_name(tally->unsupported));
}
