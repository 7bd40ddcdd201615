#include "resolve/chain_tally.h"

#include <inttypes.h>

/* Up to this share they need -v: even a build with frame pointers has prologues, and libc. */
#define USUAL_PERCENT 5

#define UNWIND_INSTEAD "record with `perfmill record -g` or `perf record --call-graph dwarf`"
#define STOPPED_SHORT \
	"unwinding stopped short when they were recorded, so they start at " PM_TRUNCATED_FRAME "; "
#define KEEP_FRAME_POINTERS "build with frame pointers, and record with `perfmill record -g`"

void pm_chain_tally_add(struct pm_chain_tally *sum, const struct pm_chain_tally *part)
{
	sum->chains += part->chains;
	sum->cut += part->cut;
	sum->beyond_copy += part->beyond_copy;
	sum->too_deep += part->too_deep;
	sum->with_gaps += part->with_gaps;
}

static void report(uint64_t count, uint64_t total, const char *what, struct pm_notes *notes)
{
	if (!count)
		return;
	double percent = 100.0 * (double)count / (double)total;
	pm_notes_add(notes, percent > USUAL_PERCENT ? PM_NOTE_WARNING : PM_NOTE_DETAIL,
		     "in %" PRIu64 " of %" PRIu64 " stacks (%s%.1f%%), %s", count, total,
		     percent < 0.1 ? "under " : "", PM_MAX(percent, 0.1), what);
}

/** Names the commonest cause, so that several small shares still add up to a warning. */
static const char *advice_for_unwound(const struct pm_chain_tally *unwound)
{
	uint64_t without_tables = unwound->cut - unwound->beyond_copy - unwound->too_deep;
	if (unwound->beyond_copy >= PM_MAX(unwound->too_deep, without_tables))
		return STOPPED_SHORT "most go on past the part of the stack that the kernel could "
				     "copy: " KEEP_FRAME_POINTERS;
	if (unwound->too_deep >= without_tables)
		return STOPPED_SHORT "most have more frames than the kernel follows: raise the "
				     "sysctl kernel.perf_event_max_stack";
	return STOPPED_SHORT "most reach code whose unwind tables are missing or lead "
			     "nowhere: " KEEP_FRAME_POINTERS;
}

static const char *advice_for_traced(const struct pm_chain_tally *traced)
{
	if (traced->too_deep > traced->cut / 2)
		return "there are more frames than the g of --itrace allows, so they start "
		       "at " PM_TRUNCATED_FRAME;
	return "the outer calls were made before the trace began, or before a gap in it, so they "
	       "start at " PM_TRUNCATED_FRAME;
}

void pm_chain_tally_report(const struct pm_chain_tally *linked,
			   const struct pm_chain_tally *unwound, bool is_traced,
			   struct pm_notes *notes)
{
	report(linked->cut, linked->chains,
	       "the chain of frame pointers breaks off in code that keeps none, so they start "
	       "at " PM_TRUNCATED_FRAME "; " UNWIND_INSTEAD,
	       notes);
	report(linked->with_gaps, linked->chains,
	       "the chain of frame pointers skips the caller of a function without a frame, shown "
	       "as " PM_GAP_FRAME "; " UNWIND_INSTEAD,
	       notes);
	report(unwound->cut, unwound->chains,
	       is_traced ? advice_for_traced(unwound) : advice_for_unwound(unwound), notes);
	report(unwound->with_gaps, unwound->chains,
	       "unwinding passed over callers when they were recorded, shown as " PM_GAP_FRAME,
	       notes);
}
