#include "perfdata/cpu_map.h"

enum cpu_map_kind { CPU_LIST, CPU_MASK, CPU_RANGE };

static struct pm_error *read_list(struct pm_cursor *body, pm_cpu_visitor *visit, void *context)
{
	for (unsigned left = pm_cursor_u16(body); left && !body->overrun; left--) {
		int cpu = (int16_t)pm_cursor_u16(body);
		PM_TRY(visit(context, cpu, cpu));
	}
	return NULL;
}

static struct pm_error *read_mask(struct pm_cursor *body, pm_cpu_visitor *visit, void *context)
{
	int word_count = pm_cursor_u16(body);
	int word_bits = pm_cursor_u16(body) == 8 ? 64 : 32;
	pm_cursor_skip(body, word_bits == 64 ? 4 : 0);
	for (int i = 0; i < word_count && !body->overrun; i++) {
		uint64_t word = word_bits == 64 ? pm_cursor_u64(body) : pm_cursor_u32(body);
		for (; word; word &= word - 1) {
			int cpu = i * word_bits + __builtin_ctzll(word);
			PM_TRY(visit(context, cpu, cpu));
		}
	}
	return NULL;
}

static struct pm_error *read_range(struct pm_cursor *body, pm_cpu_visitor *visit, void *context)
{
	if (pm_cursor_u8(body))
		PM_TRY(visit(context, -1, -1));
	pm_cursor_skip(body, 1);
	int first = (int16_t)pm_cursor_u16(body);
	int last = (int16_t)pm_cursor_u16(body);
	return first <= last ? visit(context, first, last) : NULL;
}

struct pm_error *pm_cpu_map_read(struct pm_cursor *body, pm_cpu_visitor *visit, void *context)
{
	switch (pm_cursor_u16(body)) {
	case CPU_LIST:
		return read_list(body, visit, context);
	case CPU_MASK:
		return read_mask(body, visit, context);
	case CPU_RANGE:
		return read_range(body, visit, context);
	default:
		return NULL;
	}
}
