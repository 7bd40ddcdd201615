#include "record/events/counters.h"

#include "base/file.h"
#include "perfdata/constants.h"
#include "record/events/remedies.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* The memory that a user may lock goes by the CPUs that are online. */
#define OFFLINE_RING_DIVISOR 4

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
	struct perf_event_attr owner = pm_kernel_idle_event();
	owner.watermark = 1;
	owner.wakeup_watermark = (uint32_t)(ring->data_bytes / 4);
	owner.use_clockid = attr->use_clockid;
	owner.clockid = attr->clockid;
	ring->fd = pm_kernel_open_event(&owner, getpid(), ring->cpu);
	if (ring->fd < 0)
		return pm_remedy_for_event(&owner, 0, errno);
	void *memory = mmap(NULL, page_bytes() + ring->data_bytes, PROT_READ | PROT_WRITE,
			    MAP_SHARED, ring->fd, 0);
	if (memory == MAP_FAILED)
		return pm_error_new(
			PM_ELIMIT,
			"cannot lock %zu KiB for each CPU's records; lower -m, end other "
			"recordings, or have root raise kernel.perf_event_mlock_kb",
			ring->data_bytes / 1024);
	ring->control = memory;
	return NULL;
}

static struct pm_error *map_rings(struct pm_counter_set *set, const struct perf_event_attr *attr,
				  size_t pages)
{
	PM_SCOPED(pm_buffer) present_text = { 0 };
	PM_SCOPED(pm_buffer) online_text = { 0 };
	const char *online = pm_kernel_cpus("online", &online_text);
	const char *present = pm_kernel_cpus("present", &present_text);
	int last = PM_MAX(pm_cpu_list_last(online), pm_cpu_list_last(present));
	for (int cpu = 0; cpu <= last; cpu++) {
		bool is_offline = !pm_cpu_list_has(online, cpu);
		if (is_offline && (set->skips_offline_cpus || !pm_cpu_list_has(present, cpu)))
			continue;
		const struct pm_ring ring = { .cpu = cpu,
					      .fd = -1,
					      .was_offline = is_offline,
					      .known_ids_lock = PTHREAD_MUTEX_INITIALIZER };
		PM_TRY(PM_VECTOR_PUSH(&set->rings, ring));
		PM_TRY(map_ring(&set->rings.items[set->rings.count - 1], attr,
				is_offline ? PM_MAX(pages / OFFLINE_RING_DIVISOR, 1) : pages));
	}
	return set->rings.count ? NULL :
				  pm_error_new(PM_ESYSTEM, "cannot list this machine's CPUs");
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

/** One request on its way to each thread and CPU. */
struct opener {
	struct pm_counter_set *set;
	const struct pm_counter_request *request;
	struct pm_buffer *ids;
	int cgroup_fd;
};

static int open_counting_losses(const struct opener *opener, const struct perf_event_attr *attr,
				int tid, int cpu, int leader_fd)
{
	unsigned long flags = opener->cgroup_fd >= 0 ? PERF_FLAG_PID_CGROUP : 0;
	int target = flags ? opener->cgroup_fd : tid;
	struct perf_event_attr counting = *attr;
	counting.read_format = PM_READ_LOST;
	int fd = pm_kernel_open_member(&counting, target, cpu, leader_fd, flags);
	if (fd < 0 && errno == EINVAL)
		fd = pm_kernel_open_member(attr, target, cpu, leader_fd, flags);
	return fd;
}

/** NULL where there is just nothing to record: the thread has ended, or the CPU is offline. */
static struct pm_error *explain(const struct perf_event_attr *attr, int tid,
				const struct pm_ring *ring, int leader_fd, int number)
{
	if (number == ESRCH || number == ENODEV || (number == ENOENT && ring->was_offline))
		return NULL;
	if (number == EINVAL && leader_fd >= 0)
		return pm_error_new(PM_EUNSUPPORTED, "it does not fit in its group; take it out");
	return pm_remedy_for_event(attr, tid, number);
}

static struct pm_error *connect_counter(const struct opener *opener, int fd,
					const struct pm_ring *ring)
{
	const char *filter = opener->request->filter;
	if (filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter) != 0)
		return pm_error_new(PM_EUSAGE,
				    "the kernel does not take the filter '%s'; it compares fields "
				    "of the tracepoint, as in 'common_pid == 1 && comm ~ \"sh*\"'",
				    filter);
	uint64_t id = 0;
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0 ||
	    ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0)
		return pm_error_system(errno, "cannot connect an event to its ring");
	if (opener->ids)
		pm_buffer_bytes(opener->ids, &id, sizeof(id));
	return NULL;
}

/** *@out_fd, which stays the set's, is -1 when nothing was opened. */
static struct pm_error *add_one(const struct opener *opener, int tid, const struct pm_ring *ring,
				int leader_fd, int *out_fd)
{
	const struct pm_counter_request *request = opener->request;
	const struct pm_encoding *encoding =
		request->encodings ? pm_encodings_for_cpu(request->encodings, ring->cpu) : NULL;
	*out_fd = -1;
	if (!pm_cpu_list_has(request->cpus, ring->cpu) || (request->encodings && !encoding))
		return NULL;
	struct perf_event_attr attr = request->attr;
	if (encoding)
		pm_encoding_apply(encoding, &attr);
	PM_AUTO_CLOSE int fd = open_counting_losses(opener, &attr, tid, ring->cpu, leader_fd);
	/* The kernel makes its part of a group only once some controller has been switched on. */
	if (fd < 0 && errno == ENOENT && opener->cgroup_fd >= 0 && !ring->was_offline)
		return pm_error_new(PM_ESYSTEM,
				    "the kernel does not follow %s; write +pids to the topmost "
				    "cgroup.subtree_control",
				    request->cgroup_path);
	if (fd < 0)
		return explain(&attr, tid, ring, leader_fd, errno);
	PM_TRY(connect_counter(opener, fd, ring));
	PM_TRY(PM_VECTOR_PUSH(&opener->set->counters,
			      (struct pm_open_counter){ fd, ring->cpu, request->runs_throughout,
							request->is_gated }));
	*out_fd = pm_file_move(&fd);
	return NULL;
}

struct pm_error *pm_counter_set_add(struct pm_counter_set *set,
				    const struct pm_counter_request *request,
				    const struct pm_id_list *threads, struct pm_buffer *ids)
{
	const char *path = request->cgroup_path;
	PM_AUTO_CLOSE int cgroup_fd = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	if (path && cgroup_fd < 0)
		return pm_error_system(errno, "%s", path);
	const struct opener opener = { set, request, ids, cgroup_fd };
	if (!request->joins_group)
		PM_TRY(PM_VECTOR_RESIZE(&set->leader_fds, threads->ids.count * set->rings.count));
	int *leader_fd = set->leader_fds.items;
	PM_VECTOR_EACH(tid, &threads->ids) {
		PM_VECTOR_EACH(ring, &set->rings) {
			/* On a type of core that lacks the leader, the next event leads. */
			int member_fd;
			if (request->joins_group && *leader_fd >= 0)
				PM_TRY(add_one(&opener, *tid, ring, *leader_fd, &member_fd));
			else
				PM_TRY(add_one(&opener, *tid, ring, -1, leader_fd));
			leader_fd++;
		}
	}
	return ids ? pm_buffer_check(ids) : NULL;
}

void pm_counter_set_enable(struct pm_counter_set *set, bool is_enabled)
{
	set->is_enabled = is_enabled;
	set->is_gate_closed = false;
	PM_VECTOR_EACH(counter, &set->counters) {
		bool is_on = is_enabled || counter->runs_throughout;
		ioctl(counter->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	}
}

void pm_counter_set_gate(struct pm_counter_set *set, bool is_open)
{
	if (set->is_gate_closed != is_open)
		return;
	set->is_gate_closed = !is_open;
	PM_VECTOR_EACH(counter, &set->counters) {
		if (counter->is_gated)
			ioctl(counter->fd, is_open ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
			      0);
	}
}

static uint64_t losses_of(const struct pm_open_counter *counter)
{
	uint64_t value_and_losses[2];
	ssize_t size = read(counter->fd, value_and_losses, sizeof(value_and_losses));
	return size == sizeof(value_and_losses) ? value_and_losses[1] : 0;
}

uint64_t pm_counter_set_losses(const struct pm_counter_set *set)
{
	uint64_t losses = set->closed_losses;
	PM_VECTOR_EACH(counter, &set->counters)
		losses += losses_of(counter);
	return losses;
}

void pm_counter_set_close_cpu(struct pm_counter_set *set, int cpu)
{
	size_t kept = 0;
	PM_VECTOR_EACH(counter, &set->counters) {
		if (counter->cpu == cpu) {
			set->closed_losses += losses_of(counter);
			pm_file_close(&counter->fd);
		} else {
			set->counters.items[kept++] = *counter;
		}
	}
	set->counters.count = kept;
}

void pm_counter_set_fini(struct pm_counter_set *set)
{
	PM_VECTOR_EACH(counter, &set->counters)
		pm_file_close(&counter->fd);
	PM_VECTOR_EACH(ring, &set->rings) {
		if (ring->control)
			munmap(ring->control, page_bytes() + ring->data_bytes);
		pm_file_close(&ring->fd);
		pm_map_fini(&ring->known_ids);
	}
	PM_VECTOR_FINI(&set->counters);
	PM_VECTOR_FINI(&set->leader_fds);
	PM_VECTOR_FINI(&set->rings);
}

struct pm_error *pm_ring_add_late_id(struct pm_ring *ring, uint64_t late_id, uint64_t known_id)
{
	pthread_mutex_lock(&ring->known_ids_lock);
	struct pm_map_entry *entry = pm_map_entry(&ring->known_ids, late_id);
	if (entry)
		entry->number = known_id;
	ring->has_late_ids = true;
	pthread_mutex_unlock(&ring->known_ids_lock);
	return entry ? NULL : pm_error_nomem();
}

/** A sample starts with its event's id, and every other record ends with it. */
void pm_ring_use_known_ids(struct pm_ring *ring, uint8_t *records, size_t size)
{
	pthread_mutex_lock(&ring->known_ids_lock);
	struct perf_event_header header;
	for (size_t at = 0; at < size; at += header.size) {
		memcpy(&header, records + at, sizeof(header));
		uint8_t *id = records + at +
			      (header.type == PERF_RECORD_SAMPLE ? sizeof(header) :
								   header.size - sizeof(uint64_t));
		const struct pm_map_entry *known =
			pm_map_find(&ring->known_ids, pm_load_u64(id, false));
		if (known)
			memcpy(id, &known->number, sizeof(known->number));
	}
	pthread_mutex_unlock(&ring->known_ids_lock);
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
	if (ring->has_late_ids && size && !out->failed)
		pm_ring_use_known_ids(ring, out->data + out->size - size, size);
}
