#include "format/propeller.h"

#include "base/text.h"
#include "job/format.h"
#include "job/output.h"
#include "job/pgo_flags.h"
#include "pgo/post_link.h"

#include <errno.h>
#include <sys/stat.h>

/* The Linux kernel's build looks for these. */
#define CLUSTERS_ENDING "cc_profile.txt"
#define SYMBOLS_ENDING "ld_profile.txt"

#define AS_LAYOUT(member) PM_AS_SWITCH(pm_propeller_options, layout.member)

static const struct pm_flag flags[] = {
	{ "symbol-order", 0, "FILE", "propeller: the linker's file (default: beside the output)",
	  PM_AS_TEXT(pm_propeller_options, symbols_path) },
	{ "module-names", 0, NULL, "propeller: name every function's source file",
	  AS_LAYOUT(names_units) },
	{ "split-only", 0, NULL, "propeller: split cold blocks off, but reorder none",
	  AS_LAYOUT(keeps_block_order) },
	{ "layout-only", 0, NULL, "propeller: reorder blocks, but split none off",
	  AS_LAYOUT(keeps_cold_blocks) },
	{ "cluster-version", 0, "0|1", "propeller: 0 is for Clang 17 and older (default: 1)",
	  PM_AS_NUMBER(pm_propeller_options, cluster_version, 0, 1) },
	{ "forward-distance", 0, "BYTES", NULL, PM_AS_JUMP_DISTANCE(forward_bytes) },
	{ "backward-distance", 0, "BYTES", NULL, PM_AS_JUMP_DISTANCE(backward_bytes) },
	{ "no-chain-split", 0, NULL, NULL, AS_LAYOUT(rules.keeps_chains_whole) },
	{ 0 },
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

static struct pm_error *choose_paths(const char *path, struct pm_propeller_options *options,
				     struct pm_arena *arena)
{
	struct stat status;
	if (pm_text_ends_with(path, "/") || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
		PM_TRY_ALLOC(path = pm_arena_printf(arena, "%s%s" CLUSTERS_ENDING, path,
						    pm_text_ends_with(path, "/") ? "" : "/"));
	options->clusters_path = path;
	if (options->symbols_path && is_same_place(options->symbols_path, path))
		return pm_error_new(PM_EUSAGE,
				    "the clusters and the symbol order need a file each");
	bool is_stream =
		pm_text_equal(path, "-") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
	if (options->symbols_path || is_stream)
		return NULL;
	bool is_kernel_style = pm_text_ends_with(path, CLUSTERS_ENDING);
	size_t kept = strlen(path) - (is_kernel_style ? strlen(CLUSTERS_ENDING) : 0);
	PM_TRY_ALLOC(options->symbols_path =
			     pm_arena_printf(arena, "%.*s%s", (int)kept, path,
					     is_kernel_style ? SYMBOLS_ENDING : ".order"));
	return NULL;
}

static struct pm_error *settle(struct pm_settings *settings)
{
	struct pm_propeller_options *options = PM_OPTIONS_TO_SET(settings, pm_propeller_options);
	PM_TRY_ALLOC(options);
	if (options->layout.keeps_block_order && options->layout.keeps_cold_blocks)
		return pm_error_new(PM_EUSAGE, "--split-only and --layout-only exclude each other");
	return choose_paths(settings->output, options, &settings->arena);
}

/** The two files go together, so neither is put in place until both are written. */
static struct pm_error *save(const struct pm_job *job, const struct pm_propeller_options *options,
			     const struct pm_code_layout *layout)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_AUTO(pm_output) symbols = NULL;
	PM_AUTO(pm_output) clusters = NULL;
	const char *folder = job->output;
	PM_TRY(pm_job_check(job));
	if (pm_text_ends_with(folder, "/") && mkdir(folder, ACCESSPERMS) != 0 && errno != EEXIST)
		return pm_error_system(errno, "cannot make the folder %s", folder);
	if (options->symbols_path) {
		PM_TRY(pm_propeller_write_symbols(layout, &text));
		PM_TRY(pm_job_stage(job, options->symbols_path, &text, &symbols));
	}
	pm_propeller_write_clusters(layout, options->cluster_version, &text);
	PM_TRY(pm_job_stage(job, options->clusters_path, &text, &clusters));
	PM_TRY(pm_output_commit(clusters));
	return symbols ? pm_output_commit(symbols) : NULL;
}

static struct pm_error *write_files(const struct pm_job *job, struct pm_pgo *pgo)
{
	const struct pm_propeller_options *options =
		PM_OPTIONS(job->settings, pm_propeller_options);
	PM_SCOPED(pm_code_layout) layout = { 0 };
	PM_TRY(pm_post_link_count(pgo, "Propeller"));
	PM_TRY(pm_post_link_lay_out(pgo, &options->layout, &layout));
	PM_TRY(save(job, options, &layout));
	pm_post_link_note_propeller(pgo, &layout, options->clusters_path, options->symbols_path);
	return NULL;
}

const struct pm_output_format pm_output_propeller = {
	.name = "propeller",
	.read_by = "clang -fbasic-block-sections=list=, and lld",
	.endings = { CLUSTERS_ENDING },
	.flags = flags,
	.settle = settle,
	.write_branches = write_files,
};
