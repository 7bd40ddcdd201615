#include "pgo/use_hint.h"

#include "base/text.h"
#include "format/gcov/gcov.h"
#include "pgo/clang_names.h"

#define GCOV_VERSION_OF_GCC_16 3
#define RUST_WITH_RENAMED_FLAG 98
#define RUST_WITH_STABLE_FLAG 100

/*
 * -fauto-profile turns on unrolling, and trusts the trip counts that it infers. Up to GCC 15, the
 * way into a loop gets the count of its test less that of its body. In optimized code these two run
 * equally often, so a loop of three rounds can look endless.
 *
 * GCC 16 infers them better. But unlike the others it then vectorizes only the simplest loops.
 */
static const char *companion_flag(uint32_t gcov_version)
{
	return gcov_version < GCOV_VERSION_OF_GCC_16 ? "-fno-unroll-loops" :
						       "-fvect-cost-model=dynamic";
}

const char *pm_gcc_companion_flag(unsigned major)
{
	return companion_flag(pm_gcov_version_for(major));
}

const char *pm_rustc_use_flag(unsigned minor)
{
	return minor >= RUST_WITH_STABLE_FLAG ? "-Cprofile-sample-use" : "-Zprofile-sample-use";
}

const char *pm_rustc_discriminator_flag(unsigned minor)
{
	return minor >= RUST_WITH_RENAMED_FLAG ? "-Zdebuginfo-for-profiling" :
						 "-Zdebug-info-for-profiling";
}

static void note_names_out_of_reach(struct pm_notes *notes,
				    const struct pm_compiler_profile *profile)
{
	uint64_t count = 0;
	PM_VECTOR_EACH(function, &profile->instances)
		count += !function->depth && function->total &&
			 pm_name_is_cut_by_llvm(pm_compiler_name_text(profile, function->name));
	pm_notes_count(
		notes, PM_NOTE_WARNING, count,
		"LLVM will not find the counts of {count} Rust function{s}, as it cuts names "
		"at the first dot; give rustc -Csymbol-mangling-version=v0 in both builds");
}

static bool has_discriminators(const struct pm_compiler_profile *profile)
{
	PM_VECTOR_EACH(line, &profile->lines) {
		if (line->key.discriminator)
			return true;
	}
	return false;
}

/** RUSTC_BOOTSTRAP can change how rustc mangles names, and no function would be found then. */
static const char *mangling_flags(const struct pm_compiler_profile *profile)
{
	PM_VECTOR_EACH(function, &profile->instances) {
		const char *name = pm_compiler_name_text(profile, function->name);
		if (!function->depth && pm_text_starts_with(name, "_ZN") && strstr(name, "17h"))
			return " -Zunstable-options -Csymbol-mangling-version=legacy";
	}
	return "";
}

/** Cargo runs rustc in each package's own folder, so the path must be absolute. */
static void note_rust_use(struct pm_notes *notes, const struct pm_compiler_profile *profile,
			  unsigned minor, const char *path)
{
	bool is_stable = minor >= RUST_WITH_STABLE_FLAG && !has_discriminators(profile);
	pm_notes_add(notes, PM_NOTE_SUMMARY, "compile with %sRUSTFLAGS=\"%s=%s%s%s%s%s\"",
		     is_stable ? "" : "RUSTC_BOOTSTRAP=1 ", pm_rustc_use_flag(minor),
		     *path == '/' ? "" : "$PWD/", path, is_stable ? "" : " ",
		     is_stable ? "" : pm_rustc_discriminator_flag(minor),
		     is_stable ? "" : mangling_flags(profile));
}

static void note_gcc_use(struct pm_notes *notes, uint32_t version, const char *path)
{
	pm_notes_add(notes, PM_NOTE_SUMMARY,
		     "compile with -fauto-profile=%s %s (gcov version %u, for %s)", path,
		     companion_flag(version), version, pm_gcov_readers(version));
}

void pm_note_profile_use(struct pm_notes *notes, const struct pm_compiler_profile *profile,
			 struct pm_toolchain toolchain, const char *path)
{
	if (profile->compiler == PM_COMPILER_LLVM)
		note_names_out_of_reach(notes, profile);
	if (profile->compiler == PM_COMPILER_GCC && profile->gcov_version > PM_GCOV_NEWEST_VERSION)
		pm_notes_add(notes, PM_NOTE_WARNING,
			     "no current GCC reads gcov version %#x; leave the version out to get "
			     "the right one",
			     profile->gcov_version);
	else if (profile->compiler == PM_COMPILER_GCC)
		note_gcc_use(notes, profile->gcov_version, path);
	else if (toolchain.rustc_minor)
		note_rust_use(notes, profile, toolchain.rustc_minor, path);
	else
		pm_notes_add(notes, PM_NOTE_SUMMARY, "compile with -fprofile-sample-use=%s %s%s",
			     path,
			     profile->traits & PM_TRAIT_PROBES ? "-fpseudo-probe-for-profiling" :
								 "-fdebug-info-for-profiling",
			     profile->traits & PM_TRAIT_FLOW_SENSITIVE ?
				     " -mllvm -enable-fs-discriminator" :
				     "");
}

void pm_note_go_use(struct pm_notes *notes, const char *path)
{
	pm_notes_add(notes, PM_NOTE_SUMMARY, "compile with go build -pgo=%s", path);
}
