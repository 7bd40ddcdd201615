#include "record/agent/lane.h"

#include "record/agent/session.h"
#include "record/agent/system.h"

#include <sys/mman.h>

#define MAX_LANES 64

static struct {
	atomic_bool is_taken;
	struct pm_lane *lane;
} lanes[MAX_LANES];
static atomic_uint_fast64_t busy_ticks;

static struct pm_lane *make_lane(size_t index)
{
	struct pm_lane *lane = pm_map_memory(sizeof(*lane), -1);
	if (!lane)
		return NULL;
	/* Little of it is touched, and a fork or a core dump has no use for it. */
	PM_SYSCALL(madvise, lane, sizeof(*lane), MADV_NOHUGEPAGE);
	PM_SYSCALL(madvise, lane, sizeof(*lane), MADV_DONTFORK);
	PM_SYSCALL(madvise, lane, sizeof(*lane), MADV_DONTDUMP);
	lane->index = index;
	pm_own_memory_init(&lane->memory);
	return lane;
}

struct pm_lane *pm_lane_take(void)
{
	for (size_t i = 0; i < MAX_LANES; i++) {
		if (!pm_try_lock(&lanes[i].is_taken))
			continue;
		if (lanes[i].lane || (lanes[i].lane = make_lane(i)))
			return lanes[i].lane;
		pm_unlock(&lanes[i].is_taken);
		if (i == 0)
			pm_session_fail(PM_AGENT_NO_MEMORY);
		break;
	}
	return NULL;
}

static enum pm_agent_problem start_engine(struct pm_lane *lane)
{
	struct pm_stubs *stubs = &lane->engine.stubs;
	if (!pm_engine_init(&lane->engine, &lane->memory.source, &lane->part))
		return PM_AGENT_NO_DECODER;
	if (PM_SYSCALL(mprotect, stubs->code, sizeof(stubs->code),
		       PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
		return PM_AGENT_NO_EXECUTABLE_MEMORY;
	lane->has_engine = true;
	return PM_AGENT_FINE;
}

bool pm_lane_prepare(struct pm_lane *lane)
{
	if (pm_session.config.burst_length && !lane->has_engine) {
		enum pm_agent_problem problem = start_engine(lane);
		if (problem)
			pm_session_fail(problem);
	}
	bool is_new = false;
	if (!pm_ring_writer_connect(&lane->writer, &is_new)) {
		busy_ticks += pm_session.number != 0; /* all descriptors may be in use */
		return false;
	}
	if (is_new)
		lane->maps.is_current = false;
	if (busy_ticks)
		lane->writer.ring->ticks_while_busy += atomic_exchange(&busy_ticks, 0);
	return true;
}

void pm_lane_release(struct pm_lane *lane)
{
	pm_unlock(&lanes[lane->index].is_taken);
}

void pm_lanes_count_busy_tick(void)
{
	busy_ticks++;
}

void pm_lanes_free(void)
{
	for (size_t i = 0; i < MAX_LANES; i++) {
		if (!pm_try_lock(&lanes[i].is_taken))
			continue;
		if (lanes[i].lane) {
			pm_ring_writer_fini(&lanes[i].lane->writer);
			PM_SYSCALL(munmap, PM_MOVE(lanes[i].lane), sizeof(struct pm_lane));
		}
		pm_unlock(&lanes[i].is_taken);
	}
	busy_ticks = 0;
}

void pm_lanes_forget(void)
{
	memset(lanes, 0, sizeof(lanes));
	busy_ticks = 0;
}
