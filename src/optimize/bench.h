/*
 * Times builds against each other. They all want the same place, so the binaries that the benchmark
 * runs are copied aside after each build, and put back in turns.
 */
#ifndef PM_OPTIMIZE_BENCH_H
#define PM_OPTIMIZE_BENCH_H

#include "optimize/loop.h"
#include "optimize/paired.h"

/** One build's copies of the binaries. */
struct pm_snapshot {
	const char *prefix; /* of their paths; NULL until it is taken */
};

struct pm_bench {
	pm_string_list binaries;
	struct pm_snapshot plain;
	struct pm_snapshot in_place; /* no prefix while a build changes them */
};

struct pm_timing {
	size_t rounds;
	struct pm_speed_up over_plain;
	bool is_best; /* faster beyond doubt than both the plain build and the best so far */
};

/** Finds the binaries by recording the benchmark on the latest build, which is the plain one. */
struct pm_error *pm_bench_init(struct pm_loop *loop, struct pm_bench *bench);
void pm_bench_fini(struct pm_bench *bench);

/** Copies the latest build's binaries, and times them against the plain ones and @best. */
struct pm_error *pm_bench_time(struct pm_loop *loop, struct pm_bench *bench,
			       struct pm_snapshot best, struct pm_snapshot *out_snapshot,
			       struct pm_timing *out);
struct pm_error *pm_bench_restore(struct pm_loop *loop, struct pm_bench *bench,
				  struct pm_snapshot snapshot);

/** Gives @path the bytes of @from. It keeps its mode, its links and its time of modification. */
struct pm_error *pm_replace_binary(const char *from, const char *path);

#endif
