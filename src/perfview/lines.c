#include "perfview/lines.h"

#include "perfview/names.h"

#define MAX_CPUS 8192
/* A sample that overlaps another on its real CPU goes to a made-up CPU: a *spare lane*. */
#define FIRST_SPARE_CPU 10000
/* Timers are not punctual. A sample is on time within this share of a period. */
#define JITTER_DIVISOR 8
#define WRITE_BYTES (128 * PM_KIB)
#define MAX_HELD_BYTES (4 * PM_MIB)
#define NS_PER_US 1000

static void put_head(struct pm_buffer *out, const struct pm_line_head *head)
{
	pm_perfview_put_comm(out, head->comm);
	/* After a name that ends in a number, PerfView needs a second blank to find the ids. */
	pm_buffer_text(out, "  ");
	pm_buffer_decimal(out, (uint64_t)PM_MAX(head->pid, 0), 0, ' ');
	pm_buffer_char(out, '/');
	pm_buffer_decimal(out, (uint64_t)PM_MAX(head->tid, 0), 0, ' ');
	pm_buffer_text(out, " [");
	pm_buffer_decimal(out, (uint64_t)PM_MAX(head->cpu, 0), 3, '0');
	pm_buffer_text(out, "] ");
	pm_buffer_decimal(out, head->time_ns / PM_NS_PER_SECOND, 0, ' ');
	pm_buffer_char(out, '.');
	pm_buffer_decimal(out, head->time_ns % PM_NS_PER_SECOND / NS_PER_US, 6, '0');
	pm_buffer_text(out, ": ");
	pm_buffer_decimal(out, PM_MIN(head->period, INT32_MAX), 0, ' ');
	pm_buffer_char(out, ' ');
	pm_buffer_text(out, head->event);
	pm_buffer_char(out, ':');
}

/** Puts an idle sample after the last one of @lane, whose weight then ends by @time_ns. */
static struct pm_error *close_lane(struct pm_perfview_lines *lines, struct pm_cpu_lane *lane,
				   uint64_t time_ns)
{
	PM_SCOPED(pm_buffer) sample = { 0 };
	put_head(&sample,
		 &(struct pm_line_head){ PM_IDLE_COMM, 0, 0, lane->cpu,
					 PM_MIN(time_ns, lane->end_ns), 0, lines->idle_event });
	pm_buffer_text(&sample, "\n\t               0 idle_or_not_recorded ([idle])\n\n");
	PM_TRY(pm_buffer_check(&sample));
	PM_TRY_ALLOC(pm_buffer_room(&lines->text, sample.size));
	uint8_t *at = lines->text.data + lane->end_offset;
	memmove(at + sample.size, at, lines->text.size - lane->end_offset);
	memcpy(at, sample.data, sample.size);
	lines->text.size += sample.size;
	lane->pause_ns = 0;
	PM_VECTOR_EACH(other, &lines->lanes) {
		if (other->pause_ns && other->end_offset > lane->end_offset)
			other->end_offset += sample.size;
	}
	return NULL;
}

static struct pm_error *close_paused_lanes(struct pm_perfview_lines *lines, uint64_t now_ns)
{
	lines->first_pause_ns = UINT64_MAX;
	PM_VECTOR_EACH(lane, &lines->lanes) {
		if (lane->pause_ns && lane->pause_ns <= now_ns)
			PM_TRY(close_lane(lines, lane, now_ns));
		else if (lane->pause_ns)
			lines->first_pause_ns = PM_MIN(lines->first_pause_ns, lane->pause_ns);
	}
	return NULL;
}

/** Writes the text up to the first place where an idle sample may yet go. */
static struct pm_error *write_settled(struct pm_perfview_lines *lines)
{
	struct pm_buffer *text = &lines->text;
	PM_TRY(pm_buffer_check(text));
	PM_VECTOR_EACH(lane, &lines->lanes) {
		if (lane->pause_ns && text->size - lane->end_offset > MAX_HELD_BYTES)
			PM_TRY(close_lane(lines, lane, lines->now_ns));
	}
	size_t size = text->size;
	PM_VECTOR_EACH(lane, &lines->lanes) {
		if (lane->pause_ns)
			size = PM_MIN(size, lane->end_offset);
	}
	lines->held_bytes = text->size - size;
	if (!size)
		return NULL;
	if (!lines->has_begun)
		PM_TRY(pm_zip_writer_begin(lines->zip, "%s", lines->name));
	lines->has_begun = true;
	PM_TRY(pm_zip_writer_write(lines->zip, text->data, size));
	memmove(text->data, text->data + size, lines->held_bytes);
	text->size = lines->held_bytes;
	PM_VECTOR_EACH(lane, &lines->lanes) {
		if (lane->pause_ns)
			lane->end_offset -= size;
	}
	return NULL;
}

/** The caller appends each sample's stack, so its end is known only when the next one begins. */
static void end_sample(struct pm_perfview_lines *lines)
{
	if (lines->unended_lane)
		lines->lanes.items[lines->unended_lane - 1].end_offset = lines->text.size;
	lines->unended_lane = 0;
}

static struct pm_error *advance(struct pm_perfview_lines *lines, uint64_t time_ns)
{
	end_sample(lines);
	lines->now_ns = PM_MAX(lines->now_ns, time_ns);
	if (lines->now_ns >= lines->first_pause_ns)
		PM_TRY(close_paused_lanes(lines, lines->now_ns));
	return lines->text.size >= lines->held_bytes + WRITE_BYTES ? write_settled(lines) : NULL;
}

struct pm_error *pm_perfview_lines_begin(struct pm_perfview_lines *lines,
					 const struct pm_line_head *head)
{
	PM_TRY(advance(lines, head->time_ns));
	struct pm_line_head ordered = *head;
	ordered.time_ns = lines->now_ns;
	put_head(&lines->text, &ordered);
	return NULL;
}

static struct pm_error *find_lane(struct pm_perfview_lines *lines, int32_t cpu,
				  struct pm_cpu_lane **out)
{
	struct pm_map_entry *entry = pm_map_entry(&lines->lane_of_cpu, (uint64_t)cpu);
	PM_TRY_ALLOC(entry);
	if (!entry->number) {
		PM_TRY(PM_VECTOR_PUSH(&lines->lanes, (struct pm_cpu_lane){ .cpu = cpu }));
		entry->number = lines->lanes.count;
	}
	*out = &lines->lanes.items[entry->number - 1];
	return NULL;
}

/** Of the made-up CPUs from @first_cpu on: the one that thread @tid is on, or else an idle one. */
static int32_t made_up_cpu(const struct pm_perfview_lines *lines, int32_t first_cpu, int32_t tid)
{
	int32_t count = 0;
	int32_t idle = INT32_MAX;
	PM_VECTOR_EACH(lane, &lines->lanes) {
		if (lane->cpu < first_cpu)
			continue;
		if (lane->pause_ns && lane->tid == tid)
			return lane->cpu;
		if (!lane->pause_ns)
			idle = PM_MIN(idle, lane->cpu);
		count++;
	}
	return PM_MIN(idle, first_cpu + count % MAX_CPUS);
}

/**
 * Threads that take turns on a CPU may have a timer each, so their samples can lie closer together
 * than they weigh. The later one then goes to a spare lane.
 */
static struct pm_error *choose_lane(struct pm_perfview_lines *lines,
				    const struct pm_line_head *head, uint64_t jitter_ns,
				    bool is_exact, struct pm_cpu_lane **out)
{
	if (head->cpu < 0)
		return find_lane(lines, made_up_cpu(lines, 0, head->tid), out);
	PM_TRY(find_lane(lines, head->cpu % MAX_CPUS, out));
	const struct pm_cpu_lane *own = *out;
	if (!is_exact || !own->pause_ns || own->tid == head->tid ||
	    pm_saturating_add(lines->now_ns, jitter_ns) >= own->end_ns)
		return NULL;
	return find_lane(lines, made_up_cpu(lines, FIRST_SPARE_CPU, head->tid), out);
}

struct pm_error *pm_perfview_lines_begin_cpu(struct pm_perfview_lines *lines,
					     const struct pm_line_head *head, uint64_t weight_ns,
					     bool is_exact)
{
	lines->idle_event = head->event;
	PM_TRY(advance(lines, head->time_ns));
	uint64_t now_ns = lines->now_ns;
	uint64_t jitter_ns = weight_ns / JITTER_DIVISOR;
	struct pm_cpu_lane *lane;
	PM_TRY(choose_lane(lines, head, jitter_ns, is_exact, &lane));
	bool follows_gap = is_exact && lane->tid != head->tid &&
			   now_ns > pm_saturating_add(lane->end_ns, jitter_ns);
	if (lane->pause_ns && (lane->has_switched || follows_gap))
		PM_TRY(close_lane(lines, lane, now_ns));
	/* A thread's own sample that is a little late is no sign of a pause. */
	uint64_t end_ns = pm_saturating_add(now_ns, weight_ns);
	uint64_t pause_ns = pm_saturating_add(end_ns, weight_ns / 2 + 1);
	*lane = (struct pm_cpu_lane){ end_ns, pause_ns, .cpu = lane->cpu, .tid = head->tid };
	lines->unended_lane = (size_t)(lane - lines->lanes.items) + 1;
	lines->first_pause_ns = PM_MIN(lines->first_pause_ns, pause_ns);
	struct pm_line_head placed = *head;
	placed.cpu = lane->cpu;
	placed.time_ns = now_ns;
	put_head(&lines->text, &placed);
	return NULL;
}

void pm_perfview_lines_block(struct pm_perfview_lines *lines, int32_t tid)
{
	PM_VECTOR_EACH(lane, &lines->lanes)
		lane->has_switched |= lane->tid == tid;
}

struct pm_error *pm_perfview_lines_finish(struct pm_perfview_lines *lines)
{
	end_sample(lines);
	PM_TRY(close_paused_lanes(lines, UINT64_MAX));
	return write_settled(lines);
}

void pm_perfview_lines_fini(struct pm_perfview_lines *lines)
{
	pm_buffer_fini(&lines->text);
	PM_VECTOR_FINI(&lines->lanes);
	pm_map_fini(&lines->lane_of_cpu);
}
