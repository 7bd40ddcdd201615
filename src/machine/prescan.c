#include "machine/prescan.h"

#include "machine/pins.h"
#include "perfdata/unwound_chain.h"

#define ENOUGH_OFFSETS 96
#define ENOUGH_HITS 4096
/* Past these, a file is judged by what was seen, so that a large recording is not read twice. */
#define MAX_RECORDS_READ 400000
#define MAX_BYTES_READ (128 * PM_MIB)
#define MAPPINGS_TO_ASK 256
#define SORT_BYTES (8 * PM_MIB)

void pm_prescan_fini(struct pm_prescan *prescan)
{
	PM_VECTOR_EACH(file, &prescan->files) {
		pm_map_fini(&file->instructions);
		pm_map_fini(&file->returns);
	}
	PM_VECTOR_FINI(&prescan->files);
	PM_VECTOR_FINI(&prescan->file_of_module);
	pm_interner_fini(&prescan->names);
	pm_machines_free(prescan->machines);
	pm_reader_close(prescan->reader);
	pm_input_close(prescan->input);
}

static struct pm_error *open_recording(struct pm_prescan *prescan)
{
	PM_TRY(pm_input_reopen(prescan->original, &prescan->input));
	const struct pm_reader_options options = { .sort_limit_bytes = SORT_BYTES };
	PM_TRY(pm_reader_open(prescan->input, &options, &prescan->reader));
	PM_TRY(pm_reader_take_turns(prescan->reader, 1)); /* slabs are indexed faster */
	const struct pm_header *header = pm_reader_header(prescan->reader);
	prescan->origin = (struct pm_origin){ header->architecture, "", "", "" };
	return pm_machines_new(header, &prescan->origin, false, NULL, &prescan->machines);
}

static struct pm_error *number_file(struct pm_prescan *prescan, const struct pm_module *module,
				    uint32_t *out)
{
	PM_SCOPED(pm_buffer) name = { 0 };
	pm_pin_put_name(module, &name);
	pm_buffer_le32(&name, module->is_guest ? module->machine_pid + 1 : 0);
	PM_TRY(pm_buffer_check(&name));
	PM_TRY(pm_interner_add(&prescan->names, name.data, name.size, out));
	return PM_VECTOR_RESIZE(&prescan->files, pm_interner_count(&prescan->names));
}

enum role { INSTRUCTION, RETURN, RETURN_OR_ONE_BACK };

static bool may_be_asked_about(const struct pm_prescan *prescan, const struct pm_mapping *mapping)
{
	return mapping->is_executable && mapping->module->kind == PM_MODULE_FILE &&
	       (prescan->doubts_ids || !mapping->module->build_id.size);
}

static bool needs_scan(struct pm_prescan *prescan, const struct pm_view *view)
{
	struct pm_scanned_layout *known = &prescan->layouts[view->layout % PM_PRESCAN_LAYOUTS];
	if (known->layout != view->layout) {
		const struct pm_mapping *mapping = pm_space_next(view->user, 0);
		for (int left = MAPPINGS_TO_ASK;
		     mapping && left && !may_be_asked_about(prescan, mapping); left--)
			mapping = pm_space_next(view->user, mapping->end_vaddr);
		*known = (struct pm_scanned_layout){ view->layout, mapping != NULL };
	}
	return known->needs_scan;
}

static bool is_enough(const struct pm_scanned_file *file)
{
	return file->hits >= ENOUGH_HITS ||
	       file->instructions.count + file->returns.count >= ENOUGH_OFFSETS;
}

static struct pm_error *scan_address(struct pm_prescan *prescan, const struct pm_view *view,
				     uint64_t vaddr, enum role role)
{
	const struct pm_mapping *mapping = pm_space_find(view->user, vaddr);
	if (!mapping || !may_be_asked_about(prescan, mapping))
		return NULL;
	const struct pm_module *module = mapping->module;
	if (module->index >= prescan->file_of_module.count)
		PM_TRY(PM_VECTOR_RESIZE(&prescan->file_of_module, module->index + 1));
	uint32_t *known = &prescan->file_of_module.items[module->index];
	if (!*known) {
		PM_TRY(number_file(prescan, module, known));
		++*known;
	}
	struct pm_scanned_file *file = &prescan->files.items[*known - 1];
	/* Else its verdict would depend on how far the scan went for other files. */
	if (is_enough(file))
		return NULL;
	file->hits++;
	file->may_be_one_back |= role == RETURN_OR_ONE_BACK;
	file->end_offset = pm_mapping_offset(mapping, mapping->end_vaddr);
	struct pm_map *offsets = role == INSTRUCTION ? &file->instructions : &file->returns;
	PM_TRY_ALLOC(pm_map_entry(offsets, pm_mapping_offset(mapping, vaddr)));
	return NULL;
}

/** The address after a context marker is of an instruction; the rest are return addresses. */
static struct pm_error *scan_chain(struct pm_prescan *prescan, const struct pm_view *view,
				   const struct pm_words *chain, enum role role_of_callers)
{
	enum role role = INSTRUCTION;
	for (size_t i = 0; i < chain->count; i++) {
		uint64_t vaddr = pm_words_at(chain, i);
		if (vaddr == PM_CONTEXT_USER_DEFERRED)
			break;
		if (vaddr < PM_CONTEXT_FIRST)
			PM_TRY(scan_address(prescan, view, vaddr, role));
		role = vaddr < PM_CONTEXT_FIRST ? role_of_callers : INSTRUCTION;
	}
	return NULL;
}

static struct pm_error *scan_sample(struct pm_prescan *prescan, const struct pm_record *record)
{
	struct pm_sample sample;
	struct pm_view *view;
	if (!record->event)
		return NULL;
	PM_TRY(pm_machines_view(prescan->machines, record, &view));
	/* Right after an exec, the addresses may be those of the old program. */
	if (view->before_exec || !needs_scan(prescan, view) || !pm_sample_decode(record, &sample))
		return NULL;
	if (!pm_mode_is_kernel(sample.mode))
		PM_TRY(scan_address(prescan, view, sample.ip, INSTRUCTION));
	for (size_t i = 0; i < pm_sample_branch_count(&sample); i++) {
		struct pm_branch branch = pm_sample_branch(&sample, i);
		PM_TRY(scan_address(prescan, view, branch.from_vaddr, INSTRUCTION));
		PM_TRY(scan_address(prescan, view, branch.to_vaddr, INSTRUCTION));
	}
	/* simpleperf moves its callers back into the call. */
	if (pm_reader_header(prescan->reader)->is_simpleperf)
		return NULL;
	bool is_unwound = record->event->attr.max_stack == PM_UNWOUND_MAX_STACK;
	return scan_chain(prescan, view, &sample.callchain,
			  is_unwound ? RETURN_OR_ONE_BACK : RETURN);
}

static struct pm_error *scan_record(struct pm_prescan *prescan, const struct pm_record *record)
{
	prescan->has_ended |= ++prescan->records_read >= MAX_RECORDS_READ ||
			      (prescan->bytes_read += record->size) >= MAX_BYTES_READ;
	return record->type == PM_RECORD_SAMPLE ? scan_sample(prescan, record) :
						  pm_machines_apply(prescan->machines, record);
}

static struct pm_error *read_on(struct pm_prescan *prescan)
{
	if (!prescan->machines)
		PM_TRY(open_recording(prescan));
	struct pm_reading next;
	PM_TRY(pm_reader_read(prescan->reader, SIZE_MAX, &next));
	for (const struct pm_run_entry *sample = next.samples;
	     next.sample_count && sample < next.samples + next.sample_count; sample++) {
		struct pm_record record;
		pm_run_record(pm_reader_header(prescan->reader), sample->run, sample->key, &record);
		PM_TRY(scan_record(prescan, &record));
	}
	prescan->has_ended |= next.has_ended;
	if (next.record || next.sample_count || next.has_ended)
		return next.record ? scan_record(prescan, next.record) : NULL;
	pm_reader_read_ahead(prescan->reader, 0);
	return pm_reader_start_turn(prescan->reader, 0);
}

struct pm_error *pm_prescan_file(struct pm_prescan *prescan, const struct pm_module *module,
				 const struct pm_scanned_file **out)
{
	uint32_t number;
	PM_TRY(number_file(prescan, module, &number));
	while (!prescan->has_ended && !is_enough(&prescan->files.items[number])) {
		/* Damage is for the recording's own reader to report, once it gets there. */
		PM_AUTO(pm_error) error = read_on(prescan);
		prescan->has_ended |= error != NULL;
		if (pm_error_code(error) == PM_ENOMEM)
			return PM_MOVE(error);
	}
	*out = &prescan->files.items[number];
	return NULL;
}
