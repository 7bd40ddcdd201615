#include "resolve/jit_runtimes.h"

#include "base/text.h"

#include <fnmatch.h>

#define MAX_PATTERNS 4

static const struct {
	const char *patterns[MAX_PATTERNS]; /* for the base name of a file */
	struct pm_jit_runtime runtime;
} runtimes[] = {
	{ { "libjvm.so*" },
	  { "run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, or run `jcmd PID "
	    "Compiler.perfmap` before it ends",
	    "run java with -agentpath:libperf-jvmti.so, which comes with perf",
	    "run java with -XX:+PreserveFramePointer" } },
	{ { "libcoreclr.so*" },
	  { "use `perfmill collect`, or set DOTNET_PerfMapEnabled=1",
	    "use `perfmill collect`, or set DOTNET_PerfMapEnabled=1" } },
	{ { "node", "nodejs", "libnode.so*" },
	  { "run node with --perf-basic-prof", "run node with --perf-prof" } },
	{ { "beam.smp" },
	  { "run erl with +JPperf true", "run erl with +JPperf true",
	    "run erl with +JPperf true" } },
	{ { "ruby", "ruby[0-9]*", "libruby*.so*" },
	  { "run ruby with --yjit-perf", NULL, "run ruby with --yjit-perf" } },
	{ { "php", "php[0-9]*", "php-fpm*", "libphp*.so*" },
	  { "set PHP's opcache.jit_debug=16", "set PHP's opcache.jit_debug=32" } },
	{ { "julia", "libjulia.so*" },
	  { "set ENABLE_JITPROFILING=1", "set ENABLE_JITPROFILING=1" } },
	{ { "postgres" },
	  { "set PostgreSQL's jit_profiling_support=on",
	    "set PostgreSQL's jit_profiling_support=on" } },
};

static const struct pm_jit_runtime unknown = {
	"have its compiler write a perf map or a jitdump",
};

const struct pm_jit_runtime *pm_jit_runtime_of_file(const char *path)
{
	const char *name = pm_text_base_name(path);
	for (size_t i = 0; i < PM_COUNTOF(runtimes); i++) {
		for (size_t j = 0; j < MAX_PATTERNS && runtimes[i].patterns[j]; j++) {
			if (fnmatch(runtimes[i].patterns[j], name, 0) == 0)
				return &runtimes[i].runtime;
		}
	}
	return NULL;
}

const struct pm_jit_runtime *pm_jit_runtime_of_space(const struct pm_space *space)
{
	for (const struct pm_mapping *mapping = pm_space_next(space, 0); mapping;
	     mapping = pm_space_next(space, mapping->end_vaddr)) {
		const struct pm_jit_runtime *runtime =
			pm_jit_runtime_of_file(mapping->module->path);
		if (runtime)
			return runtime;
	}
	return &unknown;
}
