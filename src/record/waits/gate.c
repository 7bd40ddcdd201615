#include "record/waits/gate.h"

#include "base/hash.h"
#include "os/clock.h"

#define SHORTEST_CYCLE_NS (20 * PM_NS_PER_MS)
/* With very many threads, each of which has descriptors of its own, the cycles get longer. */
#define CYCLE_PER_COST 100

static void start_cycle(struct pm_gate *gate, uint64_t now_ns)
{
	/* Records come in batches, so one cycle alone may see none. */
	gate->recent_switches = PM_MAX(gate->switches, gate->recent_switches / 2);
	gate->switches = 0;
	double seconds = (double)(now_ns - gate->cycle_start_ns) / PM_NS_PER_SECOND;
	double share =
		PM_WAIT_STACKS_PER_SECOND * seconds / (double)PM_MAX(gate->recent_switches, 1);
	uint64_t length_ns = PM_MAX(SHORTEST_CYCLE_NS, gate->cost_ns * CYCLE_PER_COST);
	length_ns += pm_hash_u64(now_ns) % (length_ns / 2); /* to keep out of step with timers */
	gate->cycle_start_ns = now_ns;
	gate->cycle_end_ns = now_ns + length_ns;
	gate->closing_ns = share < 1 ? now_ns + (uint64_t)(share * (double)length_ns) : UINT64_MAX;
}

uint64_t pm_gate_follow(struct pm_gate *gate, struct pm_counter_set *counters)
{
	uint64_t now_ns = pm_clock_ns(CLOCK_MONOTONIC);
	if (now_ns >= gate->cycle_end_ns) {
		uint64_t cpu_ns = pm_clock_ns(CLOCK_THREAD_CPUTIME_ID);
		pm_counter_set_gate(counters, true);
		gate->cost_ns = pm_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
		start_cycle(gate, pm_clock_ns(CLOCK_MONOTONIC));
	} else if (now_ns >= gate->closing_ns) {
		pm_counter_set_gate(counters, false);
		gate->closing_ns = UINT64_MAX;
	}
	return PM_MIN(gate->closing_ns, gate->cycle_end_ns);
}
