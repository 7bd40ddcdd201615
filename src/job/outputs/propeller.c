#include "format/propeller.h"

#include "base/text.h"
#include "job/convert.h"
#include "job/load_branches.h"
#include "pgo/post_link.h"

#include <errno.h>
#include <sys/stat.h>

/* The Linux kernel's build looks for these. */
#define CLUSTERS_ENDING "cc_profile.txt"
#define SYMBOLS_ENDING "ld_profile.txt"

static const struct pm_flag flags[] = {
	{ "symbol-order", 0, "FILE", "propeller: the linker's file (default: beside the output)" },
	{ "module-names", 0, NULL, "propeller: name every function's source file" },
	{ "split-only", 0, NULL, "propeller: split cold blocks off, but reorder none" },
	{ "layout-only", 0, NULL, "propeller: reorder blocks, but split none off" },
	{ "cluster-version", 0, "0|1", "propeller: 0 is for Clang 17 and older (default: 1)" },
	{ "forward-distance", 0, "BYTES" },
	{ "backward-distance", 0, "BYTES" },
	{ "no-chain-split" },
	{ 0 },
};

struct settings {
	struct pm_code_layout_options layout;
	uint64_t version;
	const char *clusters_path;
	const char *symbols_path; /* NULL for none */
};

/** @path without links or dots, whether or not its last part exists. */
static const char *resolve(const char *path, struct pm_buffer *out)
{
	const char *name = pm_text_base_name(path);
	PM_AUTO_FREE char *whole = realpath(path, NULL);
	pm_buffer_printf(out, "%.*s.", (int)(name - path), path);
	PM_AUTO_FREE char *folder = realpath(pm_buffer_string(out), NULL);
	out->size = 0;
	if (whole || !folder)
		pm_buffer_text(out, whole ? whole : path);
	else
		pm_buffer_printf(out, "%s/%s", folder, name);
	return pm_buffer_string(out);
}

static bool is_same_place(const char *a, const char *b)
{
	PM_SCOPED(pm_buffer) first = { 0 };
	PM_SCOPED(pm_buffer) second = { 0 };
	return pm_text_equal(resolve(a, &first), resolve(b, &second));
}

static struct pm_error *choose_paths(struct pm_job *job, struct settings *settings)
{
	const char *path = pm_job_text(job, "output", "-");
	struct stat status;
	if (pm_text_ends_with(path, "/") || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
		PM_TRY_ALLOC(path = pm_arena_printf(&job->arena, "%s%s" CLUSTERS_ENDING, path,
						    pm_text_ends_with(path, "/") ? "" : "/"));
	settings->clusters_path = path;
	if (settings->symbols_path && is_same_place(settings->symbols_path, path))
		return pm_error_new(PM_EUSAGE,
				    "the clusters and the symbol order need a file each");
	bool is_stream =
		pm_text_equal(path, "-") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
	if (settings->symbols_path || is_stream)
		return NULL;
	bool is_kernel_style = pm_text_ends_with(path, CLUSTERS_ENDING);
	size_t kept = strlen(path) - (is_kernel_style ? strlen(CLUSTERS_ENDING) : 0);
	PM_TRY_ALLOC(settings->symbols_path =
			     pm_arena_printf(&job->arena, "%.*s%s", (int)kept, path,
					     is_kernel_style ? SYMBOLS_ENDING : ".order"));
	return NULL;
}

static struct pm_error *read_settings(struct pm_job *job, struct settings *settings)
{
	struct pm_code_layout_options *layout = &settings->layout;
	settings->symbols_path = pm_job_text(job, "symbol-order", NULL);
	layout->rules.keeps_chains_whole = pm_job_has(job, "no-chain-split");
	layout->keeps_block_order = pm_job_has(job, "split-only");
	layout->keeps_cold_blocks = pm_job_has(job, "layout-only");
	layout->names_units = pm_job_has(job, "module-names");
	PM_TRY(pm_job_number(job, "cluster-version", 0, 1, &settings->version));
	PM_TRY(pm_job_number(job, "forward-distance", 0, UINT32_MAX, &layout->rules.forward_bytes));
	return pm_job_number(job, "backward-distance", 0, UINT32_MAX,
			     &layout->rules.backward_bytes);
}

/** The two files go together, so neither is put in place until both are written. */
static struct pm_error *save(struct pm_job *job, const struct settings *settings,
			     const struct pm_code_layout *layout)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_AUTO(pm_output) symbols = NULL;
	PM_AUTO(pm_output) clusters = NULL;
	const char *folder = pm_job_text(job, "output", "-");
	PM_TRY(pm_job_check(job));
	if (pm_text_ends_with(folder, "/") && mkdir(folder, ACCESSPERMS) != 0 && errno != EEXIST)
		return pm_error_system(errno, "cannot make the folder %s", folder);
	if (settings->symbols_path) {
		PM_TRY(pm_propeller_write_symbols(layout, &text));
		PM_TRY(pm_job_stage(job, settings->symbols_path, &text, &symbols));
	}
	pm_propeller_write_clusters(layout, (unsigned)settings->version, &text);
	PM_TRY(pm_job_stage(job, settings->clusters_path, &text, &clusters));
	PM_TRY(pm_output_commit(clusters));
	return symbols ? pm_output_commit(symbols) : NULL;
}

static struct pm_error *write_files(struct pm_job *job)
{
	struct settings settings = { .layout.rules = PM_BLOCK_LAYOUT_RULES, .version = 1 };
	PM_SCOPED(pm_pgo) pgo = { 0 };
	PM_SCOPED(pm_code_layout) layout = { 0 };
	PM_TRY(read_settings(job, &settings));
	if (settings.layout.keeps_block_order && settings.layout.keeps_cold_blocks)
		return pm_error_new(PM_EUSAGE, "--split-only and --layout-only exclude each other");
	PM_TRY(choose_paths(job, &settings));
	PM_TRY(pm_job_load_post_link(job, "Propeller", &pgo));
	PM_TRY(pm_post_link_lay_out(&pgo, &settings.layout, &layout));
	PM_TRY(save(job, &settings, &layout));
	pm_post_link_note_propeller(&pgo, &layout, settings.clusters_path, settings.symbols_path);
	return NULL;
}

const struct pm_output_format pm_output_propeller = {
	.name = "propeller",
	.read_by = "clang -fbasic-block-sections=list=, and lld",
	.endings = { CLUSTERS_ENDING },
	.flags = flags,
	.write = write_files,
};
