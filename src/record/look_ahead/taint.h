/*
 * For a burst that starts without the vector registers: follows where their values go. They may
 * pass through other vector registers and through memory, but the burst ends before one can reach a
 * general register or a flag, and through that a branch.
 */
#ifndef PM_RECORD_LOOK_AHEAD_TAINT_H
#define PM_RECORD_LOOK_AHEAD_TAINT_H

#include "record/look_ahead/shadow.h"

enum pm_unknowns_verdict { PM_UNKNOWNS_RUN, PM_UNKNOWNS_SKIP, PM_UNKNOWNS_END };

/**
 * Updates @unknown for an instruction with @flow, whose memory operand is @size bytes at @vaddr.
 * One whose results are all unknown is to be skipped. PM_UNKNOWNS_END sets the shadow's `failure`.
 */
enum pm_unknowns_verdict pm_unknowns_follow(struct pm_x86_vector_set *unknown,
					    const struct pm_x86_flow *flow,
					    struct pm_shadow *shadow, uint64_t vaddr, size_t size);

#endif
