#include "rewrite/pinner.h"

#include "machine/origin.h"
#include "machine/pins.h"

struct pm_error *pm_pinner_init(struct pm_pinner *pinner, const struct pm_rewrite *rewrite,
				const struct pm_reader *reader, struct pm_rewriter *rewriter)
{
	*pinner = (struct pm_pinner){ .rewrite = rewrite, .rewriter = rewriter };
	if (!rewrite->options->binaries)
		return NULL;
	PM_TRY(pm_origin_init(&pinner->origin, rewrite->input, reader));
	return pm_machines_new(pm_reader_header(reader), &pinner->origin, false, NULL,
			       &pinner->machines);
}

void pm_pinner_fini(struct pm_pinner *pinner)
{
	pm_machines_free(pinner->machines);
	pm_origin_fini(&pinner->origin);
	PM_VECTOR_FINI(&pinner->is_done);
}

struct pm_error *pm_pinner_choose_id(struct pm_binaries *binaries, const struct pm_module *module,
				     bool trusts_guesses, struct pm_build_id *out)
{
	*out = (struct pm_build_id){ 0 };
	if (module->build_id.size || (module->kind != PM_MODULE_FILE && !trusts_guesses))
		return NULL;
	struct pm_identity identity;
	PM_TRY(pm_binaries_identify(binaries, module, &identity));
	if (identity.id.size && (trusts_guesses || !identity.is_guess))
		*out = identity.id;
	else if (identity.is_path_stale)
		*out = pm_pin_of_stale_path();
	return NULL;
}

struct pm_error *pm_pinner_put(struct pm_rewriter *rewriter, const struct pm_module *module,
			       const struct pm_build_id *id)
{
	pm_pin_pack(&rewriter->build_ids, module, id);
	return pm_writer_is_pipe(rewriter->writer) ? pm_rewriter_flush_build_ids(rewriter) : NULL;
}

static struct pm_error *pin(struct pm_pinner *pinner, const struct pm_module *module)
{
	if (module->index >= pinner->is_done.count)
		PM_TRY(PM_VECTOR_RESIZE(&pinner->is_done, module->index + 1));
	if (pinner->is_done.items[module->index] || module->is_pinned)
		return NULL;
	pinner->is_done.items[module->index] = true;
	struct pm_build_id id;
	PM_TRY(pm_pinner_choose_id(pinner->rewrite->options->binaries, module,
				   pinner->rewrite->pins_guesses, &id));
	return id.size ? pm_pinner_put(pinner->rewriter, module, &id) : NULL;
}

struct pm_error *pm_pinner_take(struct pm_pinner *pinner, const struct pm_record *record)
{
	if (!pinner->machines || record->type == PM_RECORD_SAMPLE)
		return NULL;
	PM_TRY(pm_machines_take_build_ids(pinner->machines));
	PM_TRY(pm_machines_apply(pinner->machines, record));
	struct pm_mmap_record mmap;
	bool is_mapping = record->type == PM_RECORD_MMAP || record->type == PM_RECORD_MMAP2;
	if (!is_mapping || !pm_record_mmap(record, &mmap) || !mmap.is_executable)
		return NULL;
	const struct pm_module *module = pm_machines_last_module(pinner->machines);
	return module ? pin(pinner, module) : NULL;
}
