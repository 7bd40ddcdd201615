#include "trace/itrace.h"

#include "base/text.h"

/* perf's defaults. */
#define USUAL_PERIOD_NS 100000
#define USUAL_CHAIN_DEPTH 16
#define USUAL_BRANCH_DEPTH 64

/* A byte of trace stands for about 20 instructions, so this gives some 200,000 samples. */
#define BYTES_PER_PERIOD 10000
#define MOST_SLICES 1000000
/* Even while the code stalls, the clock's packets come at about this rate. */
#define MOST_NS_PER_BYTE 150

static unsigned kind_of_letter(char letter)
{
	static const char letters[] = "ibcrefmtaM";
	const char *found = strchr(letters, letter);
	return found ? 1U << (found - letters) : 0;
}

static bool scan_number(const char **text, uint64_t *out)
{
	return pm_text_scan_u64(text, 10, out);
}

static struct pm_error *read_period(const char **text, struct pm_itrace *itrace)
{
	if (!scan_number(text, &itrace->period))
		return NULL;
	uint64_t scale = 1;
	itrace->unit = PM_UNIT_NS;
	if (pm_text_skip(text, "ms"))
		scale = 1000000;
	else if (pm_text_skip(text, "us"))
		scale = 1000;
	else if (pm_text_skip(text, "i"))
		itrace->unit = PM_UNIT_INSTRUCTIONS;
	else if (pm_text_skip(text, "t"))
		itrace->unit = PM_UNIT_TICKS;
	else
		pm_text_skip(text, "ns");
	if (__builtin_mul_overflow(itrace->period, scale, &itrace->period))
		return pm_error_new(PM_EUSAGE, "the period in --itrace is too long");
	/* In perf, a period of zero in any unit means every instruction. */
	if (!itrace->period) {
		itrace->unit = PM_UNIT_INSTRUCTIONS;
		itrace->period = 1;
	}
	return NULL;
}

static struct pm_error *read_depth(const char **text, char letter, uint64_t depth, unsigned *out)
{
	if (scan_number(text, &depth) && (!depth || depth > PM_MAX_ITRACE_DEPTH))
		return pm_error_new(PM_EUSAGE, "the size after %c in --itrace is from 1 to %d",
				    letter, PM_MAX_ITRACE_DEPTH);
	*out = (unsigned)depth;
	return NULL;
}

/** The letters e and d take flags of their own, each after a sign. */
static void read_signed_flags(const char **text, char letter, struct pm_itrace *itrace)
{
	for (; (**text == '+' || **text == '-') && (*text)[1]; *text += 2) {
		bool hides = letter == 'e' && **text == '-';
		itrace->hides_overflows |= hides && (*text)[1] == 'o';
		itrace->hides_losses |= hides && (*text)[1] == 'l';
	}
}

static void add_idle_letter(const char **text, char letter, struct pm_itrace *itrace)
{
	uint64_t size;
	if (letter == 'G' || letter == 'L')
		scan_number(text, &size);
	if (!strchr(itrace->idle_letters, letter))
		itrace->idle_letters[strlen(itrace->idle_letters)] = letter;
}

static struct pm_error *read_letter(const char **text, struct pm_itrace *itrace)
{
	char letter = *(*text)++;
	itrace->kinds |= kind_of_letter(letter);
	if (letter == 'e' || letter == 'd')
		read_signed_flags(text, letter, itrace);
	if (letter == 'i')
		return read_period(text, itrace);
	if (letter == 'g')
		return read_depth(text, letter, USUAL_CHAIN_DEPTH, &itrace->chain_depth);
	if (letter == 'l')
		return read_depth(text, letter, USUAL_BRANCH_DEPTH, &itrace->branch_depth);
	if (letter == 's' && scan_number(text, &itrace->skipped))
		return NULL;
	if (letter == 'q')
		itrace->quickness++;
	else if (letter == 'Z')
		itrace->ignores_times = true;
	else if (strchr("xwpoIdGLATy", letter))
		add_idle_letter(text, letter, itrace);
	else if (!kind_of_letter(letter) && letter != ' ' && letter != ',')
		return pm_error_new(PM_EUSAGE,
				    "--itrace does not take '%s'; give letters of ibcregl (and "
				    "fmtaM for Arm SPE), as in --itrace=i1000ig",
				    *text - 1);
	return NULL;
}

struct pm_error *pm_itrace_parse(const char *text, struct pm_itrace *itrace)
{
	*itrace = (struct pm_itrace){ .is_given = *text };
	while (*text)
		PM_TRY(read_letter(&text, itrace));
	return NULL;
}

static uint64_t shortest_slice_ns(struct pm_trace_facts facts)
{
	uint64_t traced_ns = pm_saturating_multiply(facts.bytes, MOST_NS_PER_BYTE);
	return PM_MIN(traced_ns, facts.most_ns) / MOST_SLICES + 1;
}

static unsigned kinds_for(unsigned uses, struct pm_trace_facts facts)
{
	if (uses & PM_TRACE_FOR_LISTING)
		return facts.is_of_operations ?
			       PM_ITRACE_INSTRUCTIONS | PM_ITRACE_BRANCHES | PM_ITRACE_OF_ACCESSES :
			       PM_ITRACE_CALLS | PM_ITRACE_ERRORS;
	unsigned kinds = uses & PM_TRACE_FOR_COUNTS ? PM_ITRACE_COUNTS : 0;
	if (uses & PM_TRACE_FOR_MEMORY)
		return kinds | (facts.is_of_operations ? PM_ITRACE_MEMORY : 0);
	if ((uses & PM_TRACE_FOR_TIMELINE) && facts.has_clock && !facts.is_of_operations)
		return kinds | PM_ITRACE_DURATIONS;
	return kinds | (uses & ~(unsigned)(PM_TRACE_FOR_COUNTS | PM_TRACE_FOR_SURVEY) ?
				PM_ITRACE_INSTRUCTIONS :
				0);
}

static struct pm_itrace suit(unsigned uses, struct pm_trace_facts facts)
{
	struct pm_itrace itrace = { .kinds = kinds_for(uses, facts) };
	if (uses & PM_TRACE_FOR_BRANCH_STACKS)
		itrace.branch_depth = USUAL_BRANCH_DEPTH;
	if (!(uses & PM_TRACE_FOR_LISTING))
		itrace.chain_depth = PM_MAX_ITRACE_DEPTH;
	if (itrace.kinds & PM_ITRACE_DURATIONS) {
		itrace.unit = PM_UNIT_NS;
		itrace.period = shortest_slice_ns(facts);
	}
	return itrace;
}

struct pm_itrace pm_itrace_settle(const struct pm_itrace *given, unsigned uses,
				  struct pm_trace_facts facts)
{
	struct pm_itrace itrace = given->is_given ? *given : suit(uses, facts);
	itrace.splits_ranges = given->splits_ranges;
	/* Letters such as g, q and Z only say how, which leaves open what. */
	if (given->is_given && !itrace.kinds && !*itrace.idle_letters) {
		bool wants_samples = itrace.chain_depth || itrace.branch_depth || itrace.quickness;
		itrace.kinds = wants_samples ? PM_ITRACE_INSTRUCTIONS : kinds_for(uses, facts);
		itrace.chain_depth =
			wants_samples ? itrace.chain_depth : suit(uses, facts).chain_depth;
	}
	if (itrace.unit == PM_UNIT_UNSTATED && given->is_given && facts.has_clock &&
	    !facts.is_of_operations && !(uses & PM_TRACE_FOR_LISTING)) {
		itrace.unit = PM_UNIT_NS;
		itrace.period = USUAL_PERIOD_NS;
	} else if (itrace.unit == PM_UNIT_UNSTATED) {
		bool takes_all = facts.is_of_operations || (uses & PM_TRACE_FOR_LISTING);
		itrace.unit = PM_UNIT_INSTRUCTIONS;
		itrace.period = takes_all ? 1 : facts.bytes / BYTES_PER_PERIOD + 1;
		itrace.has_jitter = true;
	}
	/* Samples that a compiler profile can be made from must be asked for. */
	bool has_branch_stacks = (itrace.kinds & PM_ITRACE_INSTRUCTIONS) && itrace.branch_depth &&
				 !facts.is_of_operations;
	if ((uses & PM_TRACE_FOR_COUNTS) && !has_branch_stacks && !itrace.quickness)
		itrace.kinds |= PM_ITRACE_COUNTS;
	if (facts.is_of_operations || itrace.quickness)
		itrace.chain_depth = 0;
	return itrace;
}
