/* The two kinds of file in which JIT compilers name their code: perf maps and jitdumps. */
#ifndef PM_OBJECT_JIT_FORMATS_H
#define PM_OBJECT_JIT_FORMATS_H

#include "base/input.h"
#include "object/jit/table.h"

struct pm_jit_file_facts {
	uint64_t bad_entries;
	int32_t creator_pid; /* of a jitdump */
	bool is_cut;	     /* a jitdump that ends inside a record */
	bool counts_cycles;  /* its times are the processor's counter, not CLOCK_MONOTONIC */
};

/* Both add to @table, which keeps what came before a failure. */
struct pm_error *pm_perf_map_read(struct pm_input *input, struct pm_jit_table *table,
				  struct pm_jit_file_facts *facts);
/** @input is seekable. */
struct pm_error *pm_jitdump_read(struct pm_input *input, struct pm_jit_table *table,
				 struct pm_jit_file_facts *facts);

/** Whether @path ends in jit-PID.dump, or jit-PID-SUFFIX.dump. @out_pid may be NULL. */
bool pm_jitdump_path_pid(const char *path, int32_t *out_pid);

#endif
