#include "machine/prescan.h"

#include "machine/machines.h"
#include "machine/pins.h"
#include "perfdata/reader.h"

#define MAX_OFFSETS_KEPT 256
#define ENOUGH_OFFSETS 96
#define ENOUGH_HITS 4096
/* Past these, a file is judged by what was seen, so that a large recording is not read twice. */
#define MAX_RECORDS_READ 400000
#define MAX_BYTES_READ (128 * PM_MIB)
#define SORT_BYTES (8 * PM_MIB)

struct pm_sightings {
	const struct pm_input *original;
	struct pm_input *input;
	struct pm_reader *reader;
	struct pm_origin origin;
	struct pm_machines *machines;
	uint64_t records_read;
	uint64_t bytes_read;
	bool has_ended;

	struct pm_interner names; /* of the files, as in their pins */
	PM_VECTOR(struct pm_sighted_file) files;
	PM_VECTOR(uint32_t) file_of_module; /* by our own modules' index: the file's number + 1 */
};

struct pm_error *pm_sightings_new(const struct pm_input *input, struct pm_sightings **out)
{
	PM_TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	(*out)->original = input;
	return NULL;
}

void pm_sightings_free(struct pm_sightings *sightings)
{
	if (!sightings)
		return;
	PM_VECTOR_EACH(file, &sightings->files) {
		pm_map_fini(&file->instructions);
		pm_map_fini(&file->returns);
	}
	PM_VECTOR_FINI(&sightings->files);
	PM_VECTOR_FINI(&sightings->file_of_module);
	pm_interner_fini(&sightings->names);
	pm_machines_free(sightings->machines);
	pm_reader_close(sightings->reader);
	pm_input_close(sightings->input);
	free(sightings);
}

static struct pm_error *open_recording(struct pm_sightings *sightings)
{
	PM_TRY(pm_input_reopen(sightings->original, &sightings->input));
	const struct pm_reader_options options = { .sort_limit_bytes = SORT_BYTES };
	PM_TRY(pm_reader_open(sightings->input, &options, &sightings->reader));
	const struct pm_header *header = pm_reader_header(sightings->reader);
	sightings->origin = (struct pm_origin){ header->architecture, "", "", "" };
	return pm_machines_new(header, &sightings->origin, false, NULL, &sightings->machines);
}

static struct pm_error *number_file(struct pm_sightings *sightings, const struct pm_module *module,
				    uint32_t *out)
{
	PM_SCOPED(pm_buffer) name = { 0 };
	pm_pin_put_name(module, &name);
	pm_buffer_le32(&name, module->is_guest ? module->machine_pid + 1 : 0);
	PM_TRY(pm_buffer_check(&name));
	PM_TRY(pm_interner_add(&sightings->names, name.data, name.size, out));
	return PM_VECTOR_RESIZE(&sightings->files, pm_interner_count(&sightings->names));
}

enum role { INSTRUCTION, RETURN, RETURN_OR_ONE_BACK };

static struct pm_error *sight(struct pm_sightings *sightings, const struct pm_view *view,
			      uint64_t vaddr, enum role role)
{
	const struct pm_mapping *mapping = pm_space_find(view->user, vaddr);
	if (!mapping || !mapping->is_executable || mapping->module->kind != PM_MODULE_FILE)
		return NULL;
	const struct pm_module *module = mapping->module;
	if (module->index >= sightings->file_of_module.count)
		PM_TRY(PM_VECTOR_RESIZE(&sightings->file_of_module, module->index + 1));
	uint32_t *known = &sightings->file_of_module.items[module->index];
	if (!*known) {
		PM_TRY(number_file(sightings, module, known));
		++*known;
	}
	struct pm_sighted_file *file = &sightings->files.items[*known - 1];
	file->hits++;
	file->may_be_one_back |= role == RETURN_OR_ONE_BACK;
	file->end_offset = pm_mapping_offset(mapping, mapping->end_vaddr);
	struct pm_map *offsets = role == INSTRUCTION ? &file->instructions : &file->returns;
	if (offsets->count < MAX_OFFSETS_KEPT)
		PM_TRY_ALLOC(pm_map_entry(offsets, pm_mapping_offset(mapping, vaddr)));
	return NULL;
}

/** What follows a marker was interrupted, and the rest are return addresses. */
static struct pm_error *sight_chain(struct pm_sightings *sightings, const struct pm_view *view,
				    const struct pm_words *chain, enum role role_of_callers)
{
	enum role role = INSTRUCTION;
	for (size_t i = 0; i < chain->count; i++) {
		uint64_t vaddr = pm_words_at(chain, i);
		if (vaddr == PM_CONTEXT_USER_DEFERRED)
			break;
		if (vaddr < PM_CONTEXT_FIRST)
			PM_TRY(sight(sightings, view, vaddr, role));
		role = vaddr < PM_CONTEXT_FIRST ? role_of_callers : INSTRUCTION;
	}
	return NULL;
}

static struct pm_error *sight_sample(struct pm_sightings *sightings, const struct pm_record *record)
{
	struct pm_sample sample;
	if (!record->event || !pm_sample_decode(record, &sample))
		return NULL;
	struct pm_view *view;
	PM_TRY(pm_machines_view(sightings->machines, record, &view));
	if (view->before_exec)
		return NULL; /* its addresses may be those of the old program */
	if (!pm_mode_is_kernel(sample.mode))
		PM_TRY(sight(sightings, view, sample.ip, INSTRUCTION));
	for (size_t i = 0; i < pm_sample_branch_count(&sample); i++) {
		struct pm_branch branch = pm_sample_branch(&sample, i);
		PM_TRY(sight(sightings, view, branch.from_vaddr, INSTRUCTION));
		PM_TRY(sight(sightings, view, branch.to_vaddr, INSTRUCTION));
	}
	/* simpleperf moves its callers back into the call. */
	if (pm_reader_header(sightings->reader)->is_simpleperf)
		return NULL;
	bool is_unwound = record->event->attr.max_stack == UINT16_MAX;
	return sight_chain(sightings, view, &sample.callchain,
			   is_unwound ? RETURN_OR_ONE_BACK : RETURN);
}

static struct pm_error *read_record(struct pm_sightings *sightings)
{
	if (!sightings->machines)
		PM_TRY(open_recording(sightings));
	const struct pm_record *record;
	PM_TRY(pm_reader_next(sightings->reader, &record));
	sightings->has_ended = !record || ++sightings->records_read == MAX_RECORDS_READ ||
			       (sightings->bytes_read += record->size) >= MAX_BYTES_READ;
	if (!record)
		return NULL;
	return record->type == PM_RECORD_SAMPLE ? sight_sample(sightings, record) :
						  pm_machines_apply(sightings->machines, record);
}

static bool is_enough(const struct pm_sighted_file *file)
{
	return file->hits >= ENOUGH_HITS ||
	       file->instructions.count + file->returns.count >= ENOUGH_OFFSETS;
}

struct pm_error *pm_sightings_of(struct pm_sightings *sightings, const struct pm_module *module,
				 const struct pm_sighted_file **out)
{
	uint32_t number;
	PM_TRY(number_file(sightings, module, &number));
	while (!sightings->has_ended && !is_enough(&sightings->files.items[number])) {
		/* Damage is for the recording's own reader to report, once it gets there. */
		PM_AUTO(pm_error) error = read_record(sightings);
		sightings->has_ended |= error != NULL;
		if (pm_error_code(error) == PM_ENOMEM)
			return PM_MOVE(error);
	}
	*out = &sightings->files.items[number];
	return NULL;
}
