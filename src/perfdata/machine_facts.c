#include "perfdata/machine_facts.h"

#include "base/text.h"
#include "perfdata/features.h"

typedef struct pm_error *entry_decoder(struct pm_machine_facts *facts, struct pm_cursor *cursor);

/** A 32-bit count and that many entries. */
static struct pm_error *decode_list(struct pm_machine_facts *facts, struct pm_cursor *cursor,
				    entry_decoder *decode)
{
	for (uint32_t count = pm_cursor_u32(cursor); count && !cursor->overrun; count--)
		PM_TRY(decode(facts, cursor));
	return NULL;
}

/** The section grew twice, and only the bytes that are left tell which form it has. */
static struct pm_error *decode_topology(struct pm_machine_facts *facts,
					const struct pm_header *header)
{
	struct pm_cursor cursor = pm_feature_cursor(header, PM_FEATURE_CPU_TOPOLOGY);
	PM_TRY(pm_feature_strings(&cursor, &facts->sockets));
	PM_TRY(pm_feature_strings(&cursor, &facts->cores));
	if (pm_cursor_left(&cursor) / 8 < header->cpus_available)
		return NULL;
	PM_TRY(PM_VECTOR_RESIZE(&facts->cpus, header->cpus_available));
	PM_VECTOR_EACH(cpu, &facts->cpus) {
		cpu->core = (int32_t)pm_cursor_u32(&cursor);
		cpu->socket = (int32_t)pm_cursor_u32(&cursor);
	}
	PM_TRY(pm_feature_strings(&cursor, &facts->dies));
	bool has_dies = facts->dies.count && pm_cursor_left(&cursor) / 4 >= facts->cpus.count;
	PM_VECTOR_EACH(cpu, &facts->cpus)
		cpu->die = has_dies ? (int32_t)pm_cursor_u32(&cursor) : -1;
	return NULL;
}

static struct pm_error *decode_numa_node(struct pm_machine_facts *facts, struct pm_cursor *cursor)
{
	struct pm_numa_node node = { .number = pm_cursor_u32(cursor) };
	node.total_kib = pm_cursor_u64(cursor);
	node.free_kib = pm_cursor_u64(cursor);
	node.cpus = pm_feature_string(cursor);
	return cursor->overrun ? NULL : PM_VECTOR_PUSH(&facts->numa_nodes, node);
}

static struct pm_error *decode_pmu(struct pm_machine_facts *facts, struct pm_cursor *cursor)
{
	struct pm_pmu pmu = { .type = pm_cursor_u32(cursor) };
	pmu.name = pm_feature_string(cursor);
	return cursor->overrun ? NULL : PM_VECTOR_PUSH(&facts->pmus, pmu);
}

static struct pm_error *decode_hybrid_pmu(struct pm_machine_facts *facts, struct pm_cursor *cursor)
{
	struct pm_hybrid_pmu pmu = { .name = pm_feature_string(cursor) };
	pmu.cpus = pm_feature_string(cursor);
	return cursor->overrun ? NULL : PM_VECTOR_PUSH(&facts->hybrid_pmus, pmu);
}

static struct pm_error *decode_capability(struct pm_machine_facts *facts, struct pm_cursor *cursor)
{
	struct pm_capability capability = { .pmu = "cpu", .name = pm_feature_string(cursor) };
	capability.value = pm_feature_string(cursor);
	return cursor->overrun ? NULL : PM_VECTOR_PUSH(&facts->capabilities, capability);
}

/** The PMU's name comes after its capabilities. */
static struct pm_error *decode_pmu_capabilities(struct pm_machine_facts *facts,
						struct pm_cursor *cursor)
{
	size_t first = facts->capabilities.count;
	PM_TRY(decode_list(facts, cursor, decode_capability));
	const char *pmu = pm_feature_string(cursor);
	for (size_t i = first; i < facts->capabilities.count; i++)
		facts->capabilities.items[i].pmu = pmu;
	return NULL;
}

static struct pm_error *decode_cache(struct pm_machine_facts *facts, struct pm_cursor *cursor)
{
	struct pm_cache_level cache = { .level = pm_cursor_u32(cursor) };
	pm_cursor_skip(cursor, 8); /* the size of a line, and the number of sets */
	cache.ways = pm_cursor_u32(cursor);
	cache.type = pm_feature_string(cursor);
	cache.size = pm_feature_string(cursor);
	cache.cpus = pm_feature_string(cursor);
	return cursor->overrun ? NULL : PM_VECTOR_PUSH(&facts->caches, cache);
}

struct pm_error *pm_machine_facts_init(struct pm_machine_facts *facts,
				       const struct pm_header *header)
{
	static const struct {
		enum pm_feature feature;
		unsigned version_bytes;
		entry_decoder *decode;
	} lists[] = {
		{ PM_FEATURE_NUMA_TOPOLOGY, 0, decode_numa_node },
		{ PM_FEATURE_PMU_MAPPINGS, 0, decode_pmu },
		{ PM_FEATURE_HYBRID_TOPOLOGY, 0, decode_hybrid_pmu },
		{ PM_FEATURE_CPU_PMU_CAPABILITIES, 0, decode_capability },
		{ PM_FEATURE_PMU_CAPABILITIES, 0, decode_pmu_capabilities },
		{ PM_FEATURE_CACHE, 4, decode_cache },
	};
	for (size_t i = 0; i < PM_COUNTOF(lists); i++) {
		struct pm_cursor cursor = pm_feature_cursor(header, lists[i].feature);
		pm_cursor_skip(&cursor, lists[i].version_bytes);
		PM_TRY(decode_list(facts, &cursor, lists[i].decode));
	}
	struct pm_cursor compression = pm_feature_cursor(header, PM_FEATURE_COMPRESSED);
	pm_cursor_skip(&compression, 8); /* the version and the method */
	facts->compression_level = pm_cursor_u32(&compression);
	facts->compression_ratio = pm_cursor_u32(&compression);
	return decode_topology(facts, header);
}

void pm_machine_facts_fini(struct pm_machine_facts *facts)
{
	PM_VECTOR_FINI(&facts->sockets);
	PM_VECTOR_FINI(&facts->dies);
	PM_VECTOR_FINI(&facts->cores);
	PM_VECTOR_FINI(&facts->cpus);
	PM_VECTOR_FINI(&facts->numa_nodes);
	PM_VECTOR_FINI(&facts->pmus);
	PM_VECTOR_FINI(&facts->hybrid_pmus);
	PM_VECTOR_FINI(&facts->capabilities);
	PM_VECTOR_FINI(&facts->caches);
}

const char *pm_machine_facts_capability(const struct pm_machine_facts *facts, const char *name)
{
	PM_VECTOR_EACH(capability, &facts->capabilities) {
		if (pm_text_equal(capability->name, name))
			return capability->value;
	}
	return NULL;
}
