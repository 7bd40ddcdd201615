#include "optimize/flags.h"

#include "base/text.h"
#include "optimize/step.h"
#include "os/program.h"
#include "pgo/use_hint.h"

#define GCC_WITHOUT_LOOP_PASSES 16

/* Two calls that Clang merges lose their lines and probes, and with them their targets. */
static const char *const llvm_without_merging[] = {
	"-simplifycfg-sink-common=false",
	"-simplifycfg-hoist-common=false",
	"-enable-tail-merge=false",
	NULL,
};

/* Inlining stays: Clang repeats it where it was hot, and adds up the counts of the rest. */
static const char *const llvm_literal[] = {
	/* Copies of a block would share its count. */
	"-disable-tail-duplicate",
	"-disable-early-taildup",
	"-tail-dup-placement=false",
	"-jump-threading-threshold=0",
	"-rotation-max-header-size=0",
	/* A moved instruction would give its line the count of another block. */
	"-disable-machine-licm",
	"-disable-machine-sink",
	/* A branch that became a conditional move would have no odds. */
	"-phi-node-folding-threshold=0",
	"-two-entry-phi-node-folding-threshold=0",
	"-speculate-one-expensive-inst=false",
	NULL,
};

static const char *const gcc_literal[] = {
	/* GCC reads the profile after its early inlining, and before it clones functions. */
	"--param=max-inline-insns-auto=0",
	"--param=max-inline-insns-single=0",
	"-fno-inline-functions-called-once",
	"-fno-partial-inlining",
	"-fno-ipa-cp",
	"-fno-ipa-sra",
	/* Merging */
	"-fno-ipa-icf",
	"-fno-crossjumping",
	"-fno-tree-tail-merge",
	/* Copying */
	"-fno-thread-jumps",
	"-fno-tree-ch",
	"-fno-tree-loop-optimize",
	"-fno-tree-vectorize",
	"-fno-unroll-loops",
	"-fno-shrink-wrap",
	"-freorder-blocks-algorithm=simple",
	/* Moving */
	"-fno-tree-pre",
	"-fno-code-hoisting",
	"-fno-tree-sink",
	"-fno-gcse",
	"-fno-move-loop-invariants",
	"-fno-schedule-insns2",
	/* Conditional moves */
	"-fno-if-conversion",
	"-fno-if-conversion2",
	"-fno-ssa-phiopt",
	NULL,
};

/*
 * In GCC 16, -fprofile-use turns on these passes and -fauto-profile does not. It also optimizes for
 * size all but the hottest 99% of the counts, which leaves out much that runs often.
 */
static const char *const gcc_16_for_speed[] = {
	"-fpeel-loops",
	"-fpredictive-commoning",
	"-fsplit-loops",
	"-ftree-loop-distribution",
	"-funswitch-loops",
	"-fversion-loops-for-strides",
	"-floop-interchange",
	"-floop-unroll-and-jam",
	"--param=hot-bb-count-ws-permille=1000",
	NULL,
};

/** The 95 of Rust 1.95, or 0. The names of rustc's flags depend on it. */
static unsigned ask_rustc_minor(void)
{
	PM_SCOPED(pm_buffer) printed = { 0 };
	pm_error_free(pm_program_run(&(struct pm_program){ PM_WORDS("rustc", "-V") }, &printed));
	const char *version = strstr(pm_buffer_string(&printed), "rustc 1.");
	uint64_t minor = 0;
	if (version && pm_text_skip(&version, "rustc 1."))
		pm_text_scan_u64(&version, 10, &minor);
	return (unsigned)minor;
}

static void add_debug_flags(struct pm_loop *loop, struct pm_build *build, enum pm_built_by compiler,
			    enum pm_build_style style)
{
	if (compiler == PM_BY_GCC)
		pm_build_add(loop, build, compiler, PM_WORDS("-g"));
	else if (compiler == PM_BY_CLANG)
		pm_build_add(loop, build, compiler,
			     PM_WORDS("-g", style == PM_STYLE_PROBES ?
						    "-fpseudo-probe-for-profiling" :
						    "-fdebug-info-for-profiling"));
	else if (compiler == PM_BY_RUSTC)
		pm_build_add(loop, build, compiler,
			     PM_WORDS("-Cdebuginfo=1", "-Csymbol-mangling-version=v0",
				      pm_rustc_discriminator_flag(ask_rustc_minor())));
}

static void add_llvm_options(struct pm_loop *loop, struct pm_build *build,
			     const char *const *options)
{
	for (; *options; options++)
		pm_build_add(loop, build, PM_BY_CLANG, PM_WORDS("-mllvm", *options));
}

/** A literal build made no difference to rustc. */
void pm_flags_for_recording(struct pm_loop *loop, enum pm_build_style style, struct pm_build *build)
{
	for (enum pm_built_by compiler = 0; compiler < PM_BY_COUNT; compiler++)
		add_debug_flags(loop, build, compiler, style);
	if (style != PM_STYLE_LINES)
		add_llvm_options(loop, build, llvm_without_merging);
	if (style != PM_STYLE_LITERAL)
		return;
	pm_build_add(loop, build, PM_BY_GCC, gcc_literal);
	pm_build_add(loop, build, PM_BY_CLANG,
		     PM_WORDS("-fno-unroll-loops", "-fno-vectorize", "-fno-slp-vectorize"));
	add_llvm_options(loop, build, llvm_literal);
}

/**
 * Has Clang make the counts of blocks add up, and lay the blocks out by them, as it does for
 * probes. That pays only with the counts of a literal build.
 */
static void add_flow_inference(struct pm_loop *loop, struct pm_build *build)
{
	/* libtool parts -mllvm from the word after it, but Clang 15 and older need the two words.
	 */
	const char *const *spellings[] = {
		PM_WORDS("-fsample-profile-use-profi", "-mllvm=-enable-ext-tsp-block-placement"),
		PM_WORDS("-mllvm", "-sample-profile-use-profi", "-mllvm",
			 "-enable-ext-tsp-block-placement"),
	};
	for (size_t i = 0; loop->clang && i < PM_COUNTOF(spellings); i++) {
		if (pm_build_clang_takes(loop, "-c", spellings[i])) {
			pm_build_add(loop, build, PM_BY_CLANG, spellings[i]);
			return;
		}
	}
}

void pm_flags_for_profile(struct pm_loop *loop, const struct pm_project_binary *recorded,
			  enum pm_build_style style, const char *path, struct pm_build *build)
{
	const char *const use_flags[] = { "-fauto-profile", "-fprofile-sample-use",
					  pm_rustc_use_flag(recorded->rustc_minor), "-pgo" };
	enum pm_built_by compiler = recorded->compiler;
	add_debug_flags(loop, build, compiler, style);
	pm_build_add(loop, build, compiler,
		     PM_WORDS(pm_loop_text(loop, "%s=%s", use_flags[compiler], path)));
	build->profiles[compiler] = path;
	if (compiler == PM_BY_GCC)
		pm_build_add(loop, build, compiler,
			     PM_WORDS(pm_gcc_companion_flag(recorded->gcc_major)));
	if (compiler == PM_BY_GCC && recorded->gcc_major >= GCC_WITHOUT_LOOP_PASSES)
		pm_build_add(loop, build, compiler, gcc_16_for_speed);
	if (compiler == PM_BY_CLANG && style == PM_STYLE_LITERAL)
		add_flow_inference(loop, build);
}
