#include "resolve/jit_runtimes.h"

#include "base/text.h"

#include <fnmatch.h>

#define FOR_ANY_NAMES "have its compiler write a perf map or a jitdump"
#define FOR_DOTNET "use `perfmill collect`, or set DOTNET_PerfMapEnabled=1"
#define FOR_ERLANG "run erl with +JPperf true"
#define FOR_JULIA "set ENABLE_JITPROFILING=1"
#define FOR_POSTGRES "set PostgreSQL's jit_profiling_support=on"
#define FOR_RUBY "run ruby with --yjit-perf"

/* Python comes late, as it is often the host of another runtime. */
const struct pm_jit_runtime pm_jit_runtimes[PM_JIT_RUNTIME_COUNT] = {
	{ { "libjvm.so*" },
	  "run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, or run `jcmd PID "
	  "Compiler.perfmap` before it ends",
	  "run java with -agentpath:libperf-jvmti.so, if your perf package has that file",
	  "run java with -XX:+PreserveFramePointer" },
	{ { "libcoreclr.so*" }, FOR_DOTNET, FOR_DOTNET },
	{ { "node", "nodejs", "libnode.so*" },
	  "run node with --perf-basic-prof",
	  "run node with --perf-prof" },
	{ { "beam.smp" }, FOR_ERLANG, FOR_ERLANG, FOR_ERLANG },
	{ { "ruby", "ruby[0-9]*", "libruby*.so*" }, FOR_RUBY, NULL, FOR_RUBY },
	{ { "php", "php[0-9]*", "php-fpm*", "libphp*.so*" },
	  "set PHP's opcache.jit_debug=16",
	  "set PHP's opcache.jit_debug=32" },
	{ { "julia", "libjulia.so*" }, FOR_JULIA, FOR_JULIA },
	{ { "postgres" }, FOR_POSTGRES, FOR_POSTGRES },
	{ { "python", "python[0-9]*", "libpython*.so*" },
	  FOR_ANY_NAMES,
	  NULL,
	  "run Python 3.13 or later with -X perf_jit, or use one built with frame pointers" },
	{ { NULL }, FOR_ANY_NAMES, NULL, "have its compiler keep frame pointers" },
};

static bool has_file(const struct pm_jit_runtime *runtime, const char *name)
{
	for (size_t i = 0; i < PM_COUNTOF(runtime->files) && runtime->files[i]; i++) {
		if (fnmatch(runtime->files[i], name, 0) == 0)
			return true;
	}
	return false;
}

static const struct pm_jit_runtime *runtime_of(const struct pm_module *module,
					       struct pm_jit_runtime_cache *cache)
{
	bool has_slot = module->index < PM_COUNTOF(cache->places);
	if (has_slot && cache->places[module->index])
		return &pm_jit_runtimes[cache->places[module->index] - 1];
	const struct pm_jit_runtime *runtime = pm_jit_runtimes;
	while (runtime->files[0] && !has_file(runtime, pm_text_base_name(module->path)))
		runtime++;
	if (has_slot)
		cache->places[module->index] = (uint8_t)(runtime - pm_jit_runtimes + 1);
	return runtime;
}

const struct pm_jit_runtime *pm_jit_runtime_of_space(const struct pm_space *space,
						     struct pm_jit_runtime_cache *cache)
{
	const struct pm_jit_runtime *best = &pm_jit_runtimes[PM_JIT_RUNTIME_COUNT - 1];
	for (const struct pm_mapping *mapping = pm_space_next(space, 0); mapping;
	     mapping = pm_space_next(space, mapping->end_vaddr)) {
		const struct pm_jit_runtime *runtime = mapping->module->kind == PM_MODULE_FILE ?
							       runtime_of(mapping->module, cache) :
							       best;
		best = runtime < best ? runtime : best;
	}
	return best;
}
