#include "record/counters.h"

#include "base/file.h"
#include "perfdata/constants.h"
#include "record/plan.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t page_bytes(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

/**
 * A ring belongs to an idle event on the recorder itself. One on a target's thread would hang up
 * when that thread ends, and poll() would never sleep again.
 */
static struct pm_error *map_ring(struct pm_ring *ring, const struct perf_event_attr *attr,
				 size_t pages)
{
	ring->data_bytes = pages * page_bytes();
	const struct perf_event_attr owner = {
		.size = PM_RECORDED_ATTR_SIZE,
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.watermark = 1,
		.wakeup_watermark = (uint32_t)(ring->data_bytes / 4),
		.use_clockid = attr->use_clockid,
		.clockid = attr->clockid,
	};
	ring->fd = pm_kernel_open_event(&owner, getpid(), ring->cpu);
	if (ring->fd < 0)
		return pm_plan_explain(&owner, errno);
	void *memory = mmap(NULL, page_bytes() + ring->data_bytes, PROT_READ | PROT_WRITE,
			    MAP_SHARED, ring->fd, 0);
	if (memory == MAP_FAILED)
		return pm_error_new(
			PM_ELIMIT,
			"cannot lock %zu KiB for each CPU's records; lower -m, or raise "
			"`ulimit -l` or kernel.perf_event_mlock_kb",
			ring->data_bytes / 1024);
	ring->control = memory;
	return NULL;
}

static struct pm_error *map_rings(struct pm_counter_set *set, const struct perf_event_attr *attr,
				  size_t pages)
{
	PM_SCOPED(pm_id_list) cpus = { 0 };
	PM_TRY(pm_kernel_online_cpus(&cpus));
	PM_VECTOR_EACH(cpu, &cpus.ids) {
		PM_TRY(PM_VECTOR_PUSH(&set->rings, (struct pm_ring){ .cpu = *cpu, .fd = -1 }));
		PM_TRY(map_ring(&set->rings.items[set->rings.count - 1], attr, pages));
	}
	return NULL;
}

struct pm_error *pm_counter_set_map(struct pm_counter_set *set, const struct perf_event_attr *attr,
				    size_t pages, bool may_shrink)
{
	for (;; pages /= 2) {
		struct pm_error *error = map_rings(set, attr, pages);
		if (pm_error_code(error) != PM_ELIMIT || !may_shrink || pages <= 1)
			return error;
		pm_error_free(error);
		pm_counter_set_fini(set);
	}
}

static struct pm_error *explain(const struct perf_event_attr *attr, int tid, int number)
{
	if (number != EACCES && number != EPERM)
		return pm_plan_explain(attr, number);
	if (tid < 0)
		return pm_error_new(PM_ESYSTEM,
				    "recording the whole system takes root, CAP_PERFMON or "
				    "`sysctl kernel.perf_event_paranoid=0`");
	return pm_error_new(PM_ESYSTEM,
			    "process %d is not yours to record; run as its user, or as root", tid);
}

static int open_counting_losses(const struct perf_event_attr *attr, int tid, int cpu, int leader_fd)
{
	struct perf_event_attr counting = *attr;
	counting.read_format = PM_READ_LOST;
	int fd = pm_kernel_open_member(&counting, tid, cpu, leader_fd);
	return fd < 0 && errno == EINVAL ? pm_kernel_open_member(attr, tid, cpu, leader_fd) : fd;
}

/** *@out_fd, which stays the set's, is -1 when the thread has ended. */
static struct pm_error *add_one(struct pm_counter_set *set, const struct perf_event_attr *attr,
				int tid, const struct pm_ring *ring, int leader_fd,
				struct pm_buffer *ids, int *out_fd)
{
	PM_AUTO_CLOSE int fd = open_counting_losses(attr, tid, ring->cpu, leader_fd);
	*out_fd = fd;
	if (fd < 0 && errno == EINVAL && leader_fd >= 0)
		return pm_error_new(PM_EUNSUPPORTED, "it does not fit in its group; take it out");
	if (fd < 0)
		return errno == ESRCH ? NULL : explain(attr, tid, errno);
	uint64_t id = 0;
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0 ||
	    ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0)
		return pm_error_system(errno, "cannot connect an event to its ring");
	if (ids)
		pm_buffer_bytes(ids, &id, sizeof(id));
	PM_TRY(PM_VECTOR_PUSH(&set->fds, fd));
	pm_file_move(&fd);
	return NULL;
}

struct pm_error *pm_counter_set_add(struct pm_counter_set *set, const struct perf_event_attr *attr,
				    const struct pm_id_list *threads, bool joins_group,
				    struct pm_buffer *ids)
{
	if (!joins_group)
		PM_TRY(PM_VECTOR_RESIZE(&set->leader_fds, threads->ids.count * set->rings.count));
	int *leader_fd = set->leader_fds.items;
	PM_VECTOR_EACH(tid, &threads->ids) {
		PM_VECTOR_EACH(ring, &set->rings) {
			int member_fd;
			if (!joins_group)
				PM_TRY(add_one(set, attr, *tid, ring, -1, ids, leader_fd));
			else if (*leader_fd >= 0)
				PM_TRY(add_one(set, attr, *tid, ring, *leader_fd, ids, &member_fd));
			leader_fd++;
		}
	}
	return ids ? pm_buffer_check(ids) : NULL;
}

void pm_counter_set_enable(const struct pm_counter_set *set, bool is_enabled)
{
	PM_VECTOR_EACH(fd, &set->fds)
		ioctl(*fd, is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t pm_counter_set_losses(const struct pm_counter_set *set)
{
	uint64_t losses = 0;
	PM_VECTOR_EACH(fd, &set->fds) {
		uint64_t value_and_losses[2];
		if (read(*fd, value_and_losses, sizeof(value_and_losses)) ==
		    sizeof(value_and_losses))
			losses += value_and_losses[1];
	}
	return losses;
}

void pm_counter_set_fini(struct pm_counter_set *set)
{
	PM_VECTOR_EACH(fd, &set->fds)
		pm_file_close(fd);
	PM_VECTOR_EACH(ring, &set->rings) {
		if (ring->control)
			munmap(ring->control, page_bytes() + ring->data_bytes);
		pm_file_close(&ring->fd);
	}
	PM_VECTOR_FINI(&set->fds);
	PM_VECTOR_FINI(&set->leader_fds);
	PM_VECTOR_FINI(&set->rings);
}

void pm_ring_take(struct pm_ring *ring, struct pm_buffer *out)
{
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->control->data_tail;
	const uint8_t *data = (const uint8_t *)ring->control + page_bytes();
	size_t start = tail & (ring->data_bytes - 1);
	size_t size = head - tail;
	size_t before_wrap = PM_MIN(size, ring->data_bytes - start);
	pm_buffer_bytes(out, data + start, before_wrap);
	pm_buffer_bytes(out, data, size - before_wrap);
	__atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
}
