#include "trace/coresight/tree.h"

#include "base/parallel.h"

#define LIBRARY "libopencsd_c_api.so.1"
_Static_assert(OCSD_VER_MAJOR == 1, "LIBRARY must be that of the header");

#define FRAME_BYTES OCSD_DFRMTR_FRAME_SIZE
#define BYTES_PER_FEED 256

/* OpenCSD lists its trees and their parts in globals. */
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;

struct pm_error *pm_opencsd_load(struct pm_opencsd *library)
{
	if (!PM_LATE_LOAD(LIBRARY, PM_OPENCSD_FUNCTIONS, library))
		return pm_error_new(PM_EUNSUPPORTED,
				    "CoreSight needs " LIBRARY "; install OpenCSD");
	/* All trees share one log of errors, and only one that takes none is safe for threads. */
	static bool is_log_off;
	pthread_mutex_lock(&registry_lock);
	is_log_off = is_log_off || library->ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, 0) == OCSD_OK;
	pthread_mutex_unlock(&registry_lock);
	return NULL;
}

static struct pm_error *check(ocsd_err_t code)
{
	if (code == OCSD_ERR_MEM)
		return pm_error_nomem();
	return code == OCSD_OK ? NULL :
				 pm_error_new(PM_EUNSUPPORTED,
					      "OpenCSD cannot decode what this trace unit writes "
					      "(its error %d); try a newer version of it",
					      code);
}

static struct pm_error *add_decoder(struct pm_coresight_tree *tree,
				    const struct pm_trace_unit *unit)
{
	/* A lone source needs no id, but OpenCSD wants a valid one. */
	uint32_t id = tree->only_unit ? 1 : unit->trace_id;
	const ocsd_ete_cfg ete = { unit->idr0, unit->idr1,    unit->idr2,
				   unit->idr8, unit->devarch, unit->configr,
				   id,	       ARCH_AA64,     profile_CortexA };
	/* OpenCSD 1.3 lists ETE's packets only as those of an ETM whose version is ETE's. */
	bool is_ete = unit->is_ete && !tree->take_packet;
	uint32_t ete_version = (unit->devarch >> 12 & 15) << 8 | (unit->devarch >> 16 & 15) << 4;
	/* From ETMv4.4 on, a core may have instructions that are newer than Armv8.3. */
	const ocsd_etmv4_cfg etm = { unit->idr0,
				     unit->is_ete ? ete_version : unit->idr1,
				     unit->idr2,
				     unit->idr8,
				     .reg_configr = unit->configr,
				     .reg_traceidr = id,
				     .arch_ver = (unit->idr1 >> 4 & 15) >= 4 ? ARCH_AA64 : ARCH_V8,
				     .core_prof = profile_CortexA };
	unsigned char channel;
	PM_TRY(check(tree->library->ocsd_dt_create_decoder(
		tree->handle, is_ete ? OCSD_BUILTIN_DCD_ETE : OCSD_BUILTIN_DCD_ETMV4I,
		tree->take_packet ? OCSD_CREATE_FLG_PACKET_PROC : OCSD_CREATE_FLG_FULL_DECODER,
		is_ete ? (const void *)&ete : &etm, &channel)));
	tree->leads[id] = (struct pm_coresight_lead){ tree, unit };
	if (!tree->take_packet)
		return NULL;
	void *function;
	memcpy((void *)&function, (const void *)&tree->take_packet, sizeof(function));
	return check(tree->library->ocsd_dt_attach_packet_callback(
		tree->handle, tree->only_unit ? 0 : channel, OCSD_C_API_CB_PKT_MON, function,
		&tree->leads[id]));
}

static void reset(struct pm_coresight_tree *tree)
{
	tree->library->ocsd_dt_process_data(tree->handle, OCSD_OP_RESET, 0, 0, NULL, NULL);
}

static const struct pm_trace_unit *unit_with(const struct pm_coresight_tree *tree, unsigned id)
{
	const struct pm_trace_unit *found = NULL;
	PM_VECTOR_EACH(unit, &tree->setup->units) {
		/* Ids are unique only among the units that share a buffer. */
		if (unit->trace_id == id && (!found || unit->cpu == tree->cpu))
			found = unit;
	}
	return OCSD_IS_VALID_CS_SRC_ID(id) ? found : NULL;
}

/* They exist only in a process that checks for leaks. */
// NOLINTBEGIN(bugprone-reserved-identifier)
__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);
// NOLINTEND(bugprone-reserved-identifier)

/** OpenCSD 1.3 never frees the 32 bytes in which it wraps this callback. */
static ocsd_err_t set_element_taker(struct pm_coresight_tree *tree)
{
	if (__lsan_disable)
		__lsan_disable();
	ocsd_err_t code =
		tree->library->ocsd_dt_set_gen_elem_outfn(tree->handle, tree->take_element, tree);
	if (__lsan_enable)
		__lsan_enable();
	return code;
}

/** OpenCSD gives its callbacks only to the decoders that it has by then. */
static struct pm_error *plant(struct pm_coresight_tree *tree, const bool *has_id)
{
	const struct pm_opencsd *library = tree->library;
	if (tree->handle)
		library->ocsd_destroy_dcd_tree(tree->handle);
	PM_TRY_ALLOC(tree->handle = library->ocsd_create_dcd_tree(
			     tree->only_unit ? OCSD_TRC_SRC_SINGLE : OCSD_TRC_SRC_FRAME_FORMATTED,
			     OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC));
	if (tree->only_unit)
		PM_TRY(add_decoder(tree, tree->only_unit));
	for (unsigned id = 0; id < PM_TRACE_IDS && !tree->only_unit; id++) {
		if ((has_id[id] || tree->leads[id].unit) && unit_with(tree, id))
			PM_TRY(add_decoder(tree, unit_with(tree, id)));
	}
	if (!tree->take_element)
		return NULL;
	PM_TRY(check(set_element_taker(tree)));
	return check(library->ocsd_dt_add_callback_trcid_mem_acc(
		tree->handle, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY, tree->read_code, tree));
}

/** An even byte of a frame whose lowest bit is set names the source of what follows. */
static struct pm_error *find_ids(struct pm_trace_window *window, bool *has_id)
{
	uint64_t start = pm_trace_window_position(window);
	for (;; window->at += FRAME_BYTES) {
		PM_TRY(pm_trace_window_need(window, FRAME_BYTES));
		if (pm_trace_window_left(window) < FRAME_BYTES)
			break;
		for (size_t i = 0; i < FRAME_BYTES; i += 2)
			has_id[window->bytes[window->at + i] >> 1] |=
				window->bytes[window->at + i] & 1;
	}
	pm_trace_window_seek(window, start);
	return NULL;
}

struct pm_error *pm_coresight_tree_prepare(struct pm_coresight_tree *tree,
					   struct pm_trace_window *window)
{
	bool has_id[PM_TRACE_IDS] = { 0 };
	bool is_ready = tree->handle;
	if (!tree->only_unit)
		PM_TRY(find_ids(window, has_id));
	for (unsigned id = 0; id < PM_TRACE_IDS; id++)
		is_ready &= !has_id[id] || tree->leads[id].unit || !unit_with(tree, id);
	if (!is_ready)
		return PM_LOCKED(&registry_lock, plant(tree, has_id));
	reset(tree);
	return NULL;
}

void pm_coresight_tree_fini(struct pm_coresight_tree *tree)
{
	pthread_mutex_lock(&registry_lock);
	if (tree->handle)
		tree->library->ocsd_destroy_dcd_tree(tree->handle);
	pthread_mutex_unlock(&registry_lock);
}

void pm_coresight_tree_end(struct pm_coresight_tree *tree)
{
	tree->library->ocsd_dt_process_data(tree->handle, OCSD_OP_EOT, 0, 0, NULL, NULL);
}

struct pm_error *pm_coresight_tree_feed(struct pm_coresight_tree *tree,
					struct pm_trace_window *window, bool *out_is_damaged)
{
	*out_is_damaged = false;
	PM_TRY(pm_trace_window_need(window, BYTES_PER_FEED));
	const uint8_t *bytes = window->bytes + window->at;
	uint32_t size = (uint32_t)PM_MIN(pm_trace_window_left(window), BYTES_PER_FEED);
	uint32_t unit = tree->only_unit ? 1 : FRAME_BYTES;
	if (size < unit) {
		window->at += size;
		return NULL;
	}
	size -= size % unit;
	uint32_t taken = 0;
	ocsd_datapath_resp_t response = tree->library->ocsd_dt_process_data(
		tree->handle, OCSD_OP_DATA, (ocsd_trc_index_t)pm_trace_window_position(window),
		size, bytes, &taken);
	*out_is_damaged = !OCSD_DATA_RESP_IS_CONT(response);
	if (*out_is_damaged)
		reset(tree);
	window->at += PM_MAX(PM_MIN(taken - taken % unit, size), unit);
	return NULL;
}

const struct pm_trace_unit *pm_coresight_only_unit(const struct pm_trace_setup *setup,
						   const struct pm_aux_stream *stream)
{
	const struct pm_trace_unit *unit = pm_trace_setup_unit(setup, stream->cpu);
	if (!stream->is_unframed)
		return NULL;
	return unit ? unit : setup->units.items;
}
