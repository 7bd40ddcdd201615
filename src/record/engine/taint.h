/*
 * Taint tracking, for a burst that starts without the vector registers. Their unknown values may
 * pass through other vector registers and through memory. The burst ends before one can reach a
 * general register or a flag, from where it could decide a branch.
 */
#ifndef PM_RECORD_ENGINE_TAINT_H
#define PM_RECORD_ENGINE_TAINT_H

#include "record/engine/shadow.h"

enum pm_taint_verdict { PM_TAINT_RUN, PM_TAINT_SKIP, PM_TAINT_END };

/**
 * Updates @unknown for an instruction with @flow, whose memory operand is @size bytes at @vaddr.
 * One whose results are all unknown is to be skipped. PM_TAINT_END sets the shadow's `failure`.
 */
enum pm_taint_verdict pm_taint_propagate(struct pm_x86_vector_set *unknown,
					 const struct pm_x86_flow *flow, struct pm_shadow *shadow,
					 uint64_t vaddr, size_t size);

#endif
