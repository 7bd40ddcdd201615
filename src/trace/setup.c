#include "trace/setup.h"

#define ETM3_MAGIC UINT64_C(0x3030303030303030)
#define ETM4_MAGIC UINT64_C(0x4040404040404040)
#define ETE_MAGIC UINT64_C(0x5050505050505050)
#define ETM4_REGISTERS 7
#define TRACE_ID_MASK 0x7f
#define CORESIGHT_TIMESTAMPS (UINT64_C(1) << 28)
#define SPE_TIMESTAMPS 1
#define SPE_FIRST_VERSION_WORDS 2

enum pt_word {
	PT_PMU,
	PT_TIME_SHIFT,
	PT_TIME_MULTIPLIER,
	PT_TIME_ZERO,
	PT_HAS_ZERO,
	PT_TSC_MASK,
	PT_NO_COMPRESSION_MASK,
	PT_SWITCH_KIND,
	PT_SNAPSHOT,
	PT_PER_CPU,
	PT_MTC_MASK,
	PT_MTC_SHIFT_MASK,
	PT_TSC_NUMERATOR,
	PT_TSC_DENOMINATOR,
	PT_CYC_MASK,
	PT_NOMINAL_RATIO,
	PT_FILTER_SIZE,
	PT_WORDS,
};

static struct pm_error *cut_short(const struct pm_trace_setup *setup)
{
	return pm_error_new(PM_ECORRUPT, "the description of its %s trace is damaged", setup->name);
}

static struct pm_error *find_event(struct pm_trace_setup *setup, const struct pm_header *header,
				   uint64_t pmu)
{
	PM_VECTOR_EACH(event, &header->events) {
		if (!setup->event && (*event)->attr.type == pmu)
			setup->event = *event;
	}
	return setup->event ? NULL : cut_short(setup);
}

static struct pm_error *read_pt(struct pm_trace_setup *setup, const struct pm_header *header,
				struct pm_cursor *body)
{
	uint64_t words[PT_WORDS];
	if (pm_cursor_left(body) / 8 <= PT_PER_CPU)
		return cut_short(setup);
	for (size_t i = 0; i < PT_WORDS; i++)
		words[i] = pm_cursor_u64(body);
	PM_TRY(find_event(setup, header, words[PT_PMU]));
	uint64_t config = setup->event->attr.config;
	uint64_t shift_mask = words[PT_MTC_SHIFT_MASK];
	setup->is_snapshot = words[PT_SNAPSHOT];
	setup->has_clock = (config & words[PT_TSC_MASK]) != 0;
	setup->clock = (struct pm_time_conversion){ words[PT_TIME_SHIFT], words[PT_TIME_MULTIPLIER],
						    words[PT_TIME_ZERO] };
	setup->pt = (struct pm_pt_setup){
		.compresses_returns = !(config & words[PT_NO_COMPRESSION_MASK]),
		.has_address_filter = words[PT_FILTER_SIZE],
		.mtc_shift =
			shift_mask ? (config & shift_mask) >> __builtin_ctzll(shift_mask) & 15 : 0,
		.tsc_numerator = words[PT_TSC_NUMERATOR],
		.tsc_denominator = words[PT_TSC_DENOMINATOR],
		.nominal_ratio = words[PT_NOMINAL_RATIO],
	};
	return NULL;
}

static struct pm_error *read_etm(struct pm_trace_setup *setup, uint64_t version,
				 struct pm_cursor *body)
{
	uint64_t magic = pm_cursor_u64(body);
	if (magic == ETM3_MAGIC)
		return pm_error_new(PM_EUNSUPPORTED, "its CoreSight trace is ETMv3, but only ETMv4 "
						     "and ETE are decoded");
	struct pm_trace_unit unit = { (int32_t)pm_cursor_u64(body), .is_ete = magic == ETE_MAGIC };
	uint64_t count = version ? pm_cursor_u64(body) : ETM4_REGISTERS;
	struct pm_cursor registers = pm_cursor_slice(body, pm_saturating_multiply(count, 8));
	if (body->overrun || count < ETM4_REGISTERS || (magic != ETM4_MAGIC && !unit.is_ete))
		return cut_short(setup);
	unit.configr = (uint32_t)pm_cursor_u64(&registers);
	unit.trace_id = (uint32_t)pm_cursor_u64(&registers) & TRACE_ID_MASK;
	unit.idr0 = (uint32_t)pm_cursor_u64(&registers);
	unit.idr1 = (uint32_t)pm_cursor_u64(&registers);
	unit.idr2 = (uint32_t)pm_cursor_u64(&registers);
	unit.idr8 = (uint32_t)pm_cursor_u64(&registers);
	pm_cursor_skip(&registers, 8); /* TRCAUTHSTATUS */
	unit.devarch = unit.is_ete ? (uint32_t)pm_cursor_u64(&registers) : 0;
	unit.has_clock = pm_cursor_u64(&registers) == 1; /* the virtual timer */
	setup->has_clock &= unit.has_clock;
	return PM_VECTOR_PUSH(&setup->units, unit);
}

static struct pm_error *read_coresight(struct pm_trace_setup *setup, const struct pm_header *header,
				       struct pm_cursor *body)
{
	uint64_t version = pm_cursor_u64(body);
	uint64_t pmu_and_cpus = pm_cursor_u64(body);
	setup->is_snapshot = pm_cursor_u64(body);
	PM_TRY(find_event(setup, header, pmu_and_cpus >> 32));
	setup->has_clock = (setup->event->attr.config & CORESIGHT_TIMESTAMPS) != 0;
	setup->clock = header->time_conversion;
	for (uint32_t left = (uint32_t)pmu_and_cpus; left; left--)
		PM_TRY(read_etm(setup, version, body));
	return setup->units.count ? NULL : cut_short(setup);
}

static struct pm_error *read_spe(struct pm_trace_setup *setup, const struct pm_header *header,
				 struct pm_cursor *body)
{
	uint64_t cpus = 0;
	uint64_t pmu;
	if (pm_cursor_left(body) / 8 <= SPE_FIRST_VERSION_WORDS) {
		pmu = pm_cursor_u64(body);
	} else {
		struct pm_cursor head = *body;
		pm_cursor_skip(&head, 8); /* the version */
		pm_cursor_skip(body, pm_saturating_multiply(pm_cursor_u64(&head), 8));
		pmu = pm_cursor_u64(&head);
		cpus = pm_cursor_u64(&head);
	}
	for (; cpus && !body->overrun; cpus--) {
		pm_cursor_skip(body, 8); /* a magic number */
		struct pm_trace_unit unit = { (int32_t)pm_cursor_u64(body) };
		struct pm_cursor facts =
			pm_cursor_slice(body, pm_saturating_multiply(pm_cursor_u64(body), 8));
		unit.midr = pm_cursor_u64(&facts);
		PM_TRY(PM_VECTOR_PUSH(&setup->units, unit));
	}
	PM_TRY(find_event(setup, header, pmu));
	setup->has_clock = (setup->event->attr.config & SPE_TIMESTAMPS) != 0;
	setup->clock = header->time_conversion;
	return NULL;
}

static struct pm_error *read_kind(struct pm_trace_setup *setup, const struct pm_header *header,
				  struct pm_cursor *body)
{
	uint32_t kind = pm_cursor_u32(body);
	pm_cursor_skip(body, 4);
	setup->kind = (enum pm_trace_kind)kind;
	switch (kind) {
	case PM_TRACE_PT:
		setup->name = "Intel PT";
		return read_pt(setup, header, body);
	case PM_TRACE_CORESIGHT:
		setup->name = "CoreSight";
		return read_coresight(setup, header, body);
	case PM_TRACE_SPE:
		setup->name = "Arm SPE";
		return read_spe(setup, header, body);
	default:
		return pm_error_new(PM_EUNSUPPORTED,
				    "its hardware trace is of kind %u, but only Intel PT, Arm SPE "
				    "and CoreSight are decoded",
				    kind);
	}
}

struct pm_error *pm_trace_setup_init(struct pm_trace_setup *setup, const struct pm_header *header)
{
	struct pm_cursor body =
		pm_cursor_over(header->aux_info.bytes, header->aux_info.size, header->swap);
	PM_TRY(read_kind(setup, header, &body));
	setup->has_clock &= pm_time_conversion_is_valid(&setup->clock);
	return NULL;
}

void pm_trace_setup_fini(struct pm_trace_setup *setup)
{
	PM_VECTOR_FINI(&setup->units);
}

const struct pm_trace_unit *pm_trace_setup_unit(const struct pm_trace_setup *setup, int32_t cpu)
{
	PM_VECTOR_EACH(unit, &setup->units) {
		if (unit->cpu == cpu)
			return unit;
	}
	return NULL;
}

void pm_trace_setup_take_id(struct pm_trace_setup *setup, const struct pm_record *record)
{
	struct pm_cursor body = pm_record_body(record);
	uint32_t trace_id = pm_cursor_u64(&body) & TRACE_ID_MASK;
	int32_t cpu = pm_record_id(record).cpu;
	PM_VECTOR_EACH(unit, &setup->units) {
		if (unit->cpu == cpu)
			unit->trace_id = trace_id;
	}
}
