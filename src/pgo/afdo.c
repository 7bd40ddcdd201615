#include "pgo/afdo.h"

#include "base/text.h"
#include "format/gcov/gcov.h"
#include "object/probes.h"
#include "pgo/producer.h"
#include "pgo/use_hint.h"

#define DEFAULT_GCOV_VERSION 2
#define GCC_THAT_MISREADS_TARGETS 11

static const char *name_of(enum pm_compiler compiler)
{
	return compiler == PM_COMPILER_GCC ? "GCC" : "LLVM";
}

/** Chooses the compiler that @profile is for, and warns if another one built the code. */
static void choose_reader(const struct pm_afdo *afdo, const struct pm_target *target,
			  struct pm_toolchain toolchain, struct pm_compiler_profile *profile)
{
	enum pm_compiler compiler = afdo->options.compiler ? afdo->options.compiler :
				    afdo->sum.compiler	   ? afdo->sum.compiler :
							     toolchain.compiler;
	profile->compiler = compiler ? compiler : PM_COMPILER_LLVM;
	if (toolchain.compiler && toolchain.compiler != profile->compiler)
		pm_notes_item(afdo->pgo.notes, PM_NOTE_WARNING,
			      "a profile fits best the compiler that built the recorded code",
			      "%s was built by %s, but this is for %s", target->name,
			      name_of(toolchain.compiler), name_of(profile->compiler));
	if (profile->compiler != PM_COMPILER_GCC)
		return;
	profile->gcov_version = afdo->options.gcov_version ? (uint32_t)afdo->options.gcov_version :
				toolchain.gcc_major ? pm_gcov_version_for(toolchain.gcc_major) :
						      DEFAULT_GCOV_VERSION;
}

/** GCC 11 takes a call target's count for the length of an array, and crashes on a large one. */
static void spare_gcc_11(const struct pm_afdo *afdo, struct pm_toolchain toolchain,
			 struct pm_compiler_profile *profile)
{
	if (toolchain.gcc_major != GCC_THAT_MISREADS_TARGETS || profile->gcov_version != 1)
		return;
	pm_compiler_profile_drop_targets(profile);
	pm_notes_add(afdo->pgo.notes, PM_NOTE_DETAIL, "left out call targets, which crash GCC 11");
}

/** Gives the target that @module is, or NULL. Why it is none is reported later, by the run. */
static struct pm_error *choose_binary(void *context, const struct pm_module *module,
				      struct pm_binary **out)
{
	const struct pm_pgo *pgo = context;
	const struct pm_module identity = { .path = module->path,
					    .build_id = module->build_id,
					    .kind = module->kind,
					    .is_guest = module->is_guest };
	PM_SCOPED(pm_pgo) alone = { pgo->options, pgo->search, pgo->binaries, pgo->notes,
				    .takes_several = true };
	uint32_t id;
	PM_TRY(pm_module_table_add(&alone.branches.modules, &identity, &id));
	struct pm_error *error = pm_pgo_find_targets(&alone);
	PM_VECTOR_EACH(target, &alone.targets) {
		if (*out || !pm_binary_has_probes(target->binary))
			continue;
		pm_error_free(error);
		error = pm_target_match(&alone, target);
		*out = error ? NULL : target->binary;
	}
	if (pm_error_code(error) == PM_ENOMEM)
		return error;
	pm_error_free(error);
	return NULL;
}

struct pm_error *pm_afdo_prepare(struct pm_afdo *afdo)
{
	const struct pm_afdo_options *options = &afdo->options;
	if (!options->counts_contexts && (options->context_depth || options->keeps_cold_contexts))
		return pm_error_new(PM_EUSAGE,
				    "--context-depth and --cold-contexts need --context");
	if (options->counts_contexts && (options->ignores_probes || options->ignores_branches))
		return pm_error_new(PM_EUSAGE, "--context needs both probes and branch stacks, so "
					       "it does not go with --no-probes or --no-branches");
	afdo->contexts = (struct pm_context_counting){
		.choose = choose_binary,
		.context = &afdo->pgo,
		.depth = options->context_depth ? options->context_depth : PM_MAX_CONTEXT_DEPTH,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	return NULL;
}

void pm_afdo_fini(struct pm_afdo *afdo)
{
	pm_pgo_fini(&afdo->pgo);
	pm_context_counting_fini(&afdo->contexts);
	pm_compiler_profile_fini(&afdo->sum);
}

/** Lists the functions of @binary that @profile does not name, so that LLVM takes them as cold. */
static struct pm_error *list_cold_symbols(struct pm_compiler_profile *profile,
					  struct pm_binary *binary)
{
	const struct pm_symbol *symbols;
	size_t count;
	PM_TRY(pm_binary_symbols(binary, &symbols, &count));
	for (const struct pm_symbol *symbol = symbols; count--; symbol++) {
		size_t length = pm_name_length(symbol->name, PM_SUFFIXES_LLVM);
		uint32_t id;
		if (!symbol->is_plt && !symbol->is_unsized &&
		    !pm_interner_find(&profile->names, symbol->name, length, &id))
			PM_TRY(pm_interner_add(&profile->cold_symbols, symbol->name, length, &id));
	}
	return NULL;
}

/** One file holds one kind of profile. A binary that we chose is left out if it needs another. */
static struct pm_error *check_shares_file(const struct pm_afdo *afdo,
					  const struct pm_target *target)
{
	const struct pm_compiler_profile *sum = &afdo->sum;
	enum pm_compiler compiler = target->toolchain.compiler;
	bool uses_probes = sum->compiler == PM_COMPILER_LLVM && !afdo->options.ignores_probes &&
			   pm_binary_has_probes(target->binary);
	if (!target->is_chosen || !afdo->toolchain.compiler ||
	    ((!compiler || compiler == afdo->toolchain.compiler) &&
	     uses_probes == !!(sum->traits & PM_TRAIT_PROBES)))
		return NULL;
	return pm_error_new(PM_EEMPTY,
			    "%s needs another kind of profile; -o DIR/ writes one for each binary",
			    target->name);
}

static void put_unless_main(const void *context PM_UNUSED, const char *name, struct pm_buffer *out)
{
	pm_buffer_text(out, pm_text_equal(name, "main") ? "" : name);
}

static struct pm_error *add_to_sum(struct pm_afdo *afdo, const struct pm_target *target,
				   struct pm_compiler_profile *profile)
{
	if (!afdo->toolchain.compiler)
		afdo->toolchain = target->toolchain;
	if (!afdo->sum.instances.count) {
		pm_compiler_profile_fini(&afdo->sum);
		afdo->sum = *profile;
		*profile = (struct pm_compiler_profile){ 0 };
		return NULL;
	}
	/* Each program has its own main(), whose lines mean nothing in another. */
	const struct pm_compiler_edit without_main = { .rename = put_unless_main };
	uint32_t id;
	bool has_other_main = target->is_chosen && target != afdo->pgo.targets.items &&
			      pm_interner_find(&afdo->sum.names, "main", strlen("main"), &id);
	return pm_compiler_profile_merge(&afdo->sum, profile, 1,
					 has_other_main ? &without_main : NULL);
}

static struct pm_error *convert_go_target(const struct pm_afdo *afdo, struct pm_target *target)
{
	PM_TRY(pm_target_match(&afdo->pgo, target));
	if (afdo->receive_go)
		return afdo->receive_go(afdo->context, target);
	return pm_error_new(PM_EEMPTY, "%s " PM_GO_RECIPE, target->name);
}

static struct pm_error *convert_target(struct pm_afdo *afdo, struct pm_target *target)
{
	PM_SCOPED(pm_compiler_profile) profile = { 0 };
	struct pm_line_report report;
	bool is_by_go = pm_binary_is_by_go(target->binary);
	if (is_by_go && !afdo->options.compiler)
		return convert_go_target(afdo, target);
	PM_TRY(pm_target_count(&afdo->pgo, target));
	PM_TRY(pm_toolchain_find(&target->counts, afdo->pgo.jobs, &target->toolchain));
	/* A profile for Clang or GCC may be meant for the C code in a Go program. */
	if (is_by_go)
		pm_notes_add(afdo->pgo.notes, PM_NOTE_WARNING, "%s " PM_GO_RECIPE, target->name);
	PM_TRY(check_shares_file(afdo, target));
	choose_reader(afdo, target, target->toolchain, &profile);
	PM_TRY(pm_afdo_produce(afdo, target, &profile, &report));
	spare_gcc_11(afdo, target->toolchain, &profile);
	if (afdo->options.lists_cold_symbols && profile.compiler == PM_COMPILER_LLVM &&
	    afdo->options.form == PM_LLVM_EXTENSIBLE)
		PM_TRY(list_cold_symbols(&profile, target->binary));
	PM_TRY(pm_compiler_profile_summarize(&profile));
	pm_afdo_note_quality(afdo, target, &profile, &report);
	pm_binary_counts_fini(&target->counts);
	if (afdo->receive)
		return afdo->receive(afdo->context, target, &profile);
	return add_to_sum(afdo, target, &profile);
}

static struct pm_error *convert_targets(struct pm_afdo *afdo)
{
	afdo->pgo.takes_several = true;
	PM_TRY(pm_pgo_find_targets(&afdo->pgo));
	PM_AUTO(pm_error) first_failure = NULL;
	bool has_profile = false;
	PM_VECTOR_EACH(target, &afdo->pgo.targets) {
		struct pm_error *error = convert_target(afdo, target);
		if (error && pm_error_code(error) != PM_EEMPTY)
			return error;
		if (error)
			pm_notes_item(afdo->pgo.notes, PM_NOTE_WARNING, "no profile", "%s",
				      pm_error_message(error));
		has_profile |= !error;
		first_failure = pm_error_first(first_failure, error);
	}
	return has_profile ? NULL : PM_MOVE(first_failure);
}

/** With only profiles to go by, a binary still tells which compiler will read the result. */
static struct pm_error *follow_binary(struct pm_afdo *afdo)
{
	struct pm_compiler_profile *sum = &afdo->sum;
	if (!afdo->pgo.search->binary_count)
		return NULL;
	PM_SCOPED(pm_binary_counts) counts = { 0 };
	const struct pm_symbol *symbols;
	size_t count;
	PM_TRY(pm_binaries_open(afdo->pgo.binaries, afdo->pgo.search->binaries[0], &counts.binary));
	PM_TRY(pm_binary_symbols(counts.binary, &symbols, &count));
	for (size_t i = 0; i < count; i++) {
		uint32_t id;
		const struct pm_code_count sample = {
			.from_offset = symbols[i].elf_addr,
			.count = pm_interner_find(&sum->names, symbols[i].name,
						  strlen(symbols[i].name), &id),
		};
		PM_TRY(pm_count_table_add(&counts.tables[PM_COUNT_ADDRESS], &sample));
	}
	PM_TRY(pm_toolchain_find(&counts, 0, &afdo->toolchain));
	if (sum->compiler == PM_COMPILER_GCC && afdo->toolchain.gcc_major &&
	    !afdo->options.gcov_version)
		sum->gcov_version = pm_gcov_version_for(afdo->toolchain.gcc_major);
	spare_gcc_11(afdo, afdo->toolchain, sum);
	return NULL;
}

static struct pm_error *check_stored(const struct pm_afdo *afdo)
{
	const struct pm_compiler_profile *sum = &afdo->sum;
	if (!sum->compiler)
		return NULL;
	if (afdo->options.compiler && sum->compiler != afdo->options.compiler)
		return pm_error_new(PM_EUNSUPPORTED,
				    "a profile for %s cannot become one for %s, as they count in "
				    "different ways; convert the recording instead",
				    name_of(sum->compiler), name_of(afdo->options.compiler));
	if (afdo->options.counts_contexts && !(sum->traits & PM_TRAIT_CONTEXTS))
		return pm_error_new(PM_EUNSUPPORTED,
				    "a profile without contexts cannot be given any; "
				    "convert the recording with --context");
	if (afdo->receive)
		return pm_error_new(PM_EUSAGE, "a folder takes a profile for each binary, which "
					       "needs recordings; name a file with -o");
	return NULL;
}

struct pm_error *pm_afdo_run(struct pm_afdo *afdo)
{
	PM_TRY(check_stored(afdo));
	bool has_samples = !pm_branch_profile_is_empty(&afdo->pgo.branches);
	struct pm_error *error = has_samples ? convert_targets(afdo) : follow_binary(afdo);
	if (afdo->options.gcov_version)
		afdo->sum.gcov_version = (uint32_t)afdo->options.gcov_version;
	/* A search that ran out of memory looks like a missing file or missing debug info. */
	return pm_error_first(pm_binaries_check(afdo->pgo.binaries), error);
}
