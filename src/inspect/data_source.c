/* The layout is that of union perf_mem_data_src in the kernel's perf_event.h. */
#include "inspect/data_source.h"

#define LEVEL_NOT_AVAILABLE 15
#define MASK(first, count) (((UINT64_C(1) << (count)) - 1) << (first))

/* Shared by the fields that can say so. */
enum outcome { NOT_AVAILABLE = 1, HIT = 2, MISS = 4, OUTCOME_BITS = 3 };

static unsigned bits(uint64_t word, unsigned first, unsigned count)
{
	return (word >> first) & ((1U << count) - 1);
}

/** Appends the names of the set bits with "or" between. False if there is none. */
static bool put_alternatives(unsigned set, const char *const *names, struct pm_buffer *out)
{
	const char *separator = "";
	for (unsigned bit = 0; set >> bit; bit++) {
		if ((set >> bit) & 1) {
			pm_buffer_printf(out, "%s%s", separator, names[bit]);
			separator = " or ";
		}
	}
	if (!set)
		pm_buffer_text(out, "N/A");
	return set != 0;
}

static void put_operation(uint64_t source, struct pm_buffer *out)
{
	static const char *const names[] = { "N/A", "LOAD", "STORE", "PFETCH", "EXEC" };
	unsigned set = bits(source, 0, 5);
	pm_buffer_text(out, set ? names[__builtin_ctz(set)] : "No");
}

static void put_numbered_level(uint64_t source, unsigned number, struct pm_buffer *out)
{
	static const char *const names[LEVEL_NOT_AVAILABLE] = {
		NULL,	"L1",	    "L2",  "L3",  "L4",	       "L2 MHB",  "Memory-side Cache",
		"L0",	"Uncached", "CXL", "I/O", "Any cache", "LFB/MAB", "RAM",
		"PMEM",
	};
	static const char *const hops[8] = { NULL, "core, same node", "node, same socket",
					     "socket, same board", "board" };
	const char *distance = hops[bits(source, 43, 3)];
	pm_buffer_printf(out, "%s%s%s%s", bits(source, 37, 1) ? "Remote " : "",
			 distance ? distance : "", distance ? " " : "", names[number]);
}

static void put_level(uint64_t source, struct pm_buffer *out)
{
	static const char *const names[] = {
		"L1",
		"LFB/MAB",
		"L2",
		"L3",
		"Local RAM",
		"Remote RAM (1 hop)",
		"Remote RAM (2 hops)",
		"Remote Cache (1 hop)",
		"Remote Cache (2 hops)",
		"I/O",
		"Uncached",
	};
	unsigned set = bits(source, 5, 14);
	unsigned number = bits(source, 33, 4);
	if (number && number != LEVEL_NOT_AVAILABLE)
		put_numbered_level(source, number, out);
	else if (!put_alternatives(set >> OUTCOME_BITS, names, out))
		return;
	pm_buffer_text(out, set & HIT ? " hit" : set & MISS ? " miss" : " ");
}

static void put_snoop(uint64_t source, struct pm_buffer *out)
{
	static const char *const names[] = { "N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer" };
	put_alternatives(bits(source, 19, 5) | bits(source, 38, 2) << 5, names, out);
}

static void put_tlb(uint64_t source, struct pm_buffer *out)
{
	static const char *const names[] = { "N/A", NULL, NULL, "L1", "L2", "Walker", "Fault" };
	unsigned set = bits(source, 26, 7);
	put_alternatives(set & ~(unsigned)(HIT | MISS), names, out);
	pm_buffer_printf(out, "%s%s", set & HIT ? " hit" : "", set & MISS ? " miss" : "");
}

static void put_lock(uint64_t source, struct pm_buffer *out)
{
	unsigned set = bits(source, 24, 2);
	pm_buffer_text(out, set & NOT_AVAILABLE ? "N/A" : set ? "Yes" : "No");
}

static void put_block(uint64_t source, struct pm_buffer *out)
{
	unsigned set = bits(source, 40, 3);
	if (!set || (set & NOT_AVAILABLE))
		pm_buffer_text(out, " N/A");
	else
		pm_buffer_printf(out, "%s%s", set & 2 ? " Data" : "", set & 4 ? " Addr" : "");
}

static const struct {
	const char *label;
	void (*put)(uint64_t source, struct pm_buffer *out);
	uint64_t mask;
} parts[PM_SOURCE_PART_COUNT] = {
	{ "|OP ", put_operation, MASK(0, 5) },
	{ "|LVL ", put_level, MASK(5, 14) | MASK(33, 5) | MASK(43, 3) },
	{ "|SNP ", put_snoop, MASK(19, 5) | MASK(38, 2) },
	{ "|TLB ", put_tlb, MASK(26, 7) },
	{ "|LCK ", put_lock, MASK(24, 2) },
	{ "|BLK ", put_block, MASK(40, 3) },
};

uint64_t pm_data_source_mask(enum pm_source_part part)
{
	return parts[part].mask;
}

void pm_data_source_put_part(uint64_t source, enum pm_source_part part, struct pm_buffer *out)
{
	parts[part].put(source, out);
}

void pm_data_source_put(uint64_t source, struct pm_buffer *out)
{
	for (size_t i = 0; i < PM_COUNTOF(parts); i++) {
		pm_buffer_text(out, parts[i].label);
		parts[i].put(source, out);
	}
}

void pm_page_size_put(uint64_t size, struct pm_buffer *out)
{
	const char *unit = "BKMG";
	for (; size >= PM_KIB && unit[1]; unit++)
		size /= PM_KIB;
	if (size)
		pm_buffer_printf(out, "%llu%c", (unsigned long long)size, *unit);
	else
		pm_buffer_text(out, "N/A");
}
