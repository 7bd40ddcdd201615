#include "collect/perfview_lines.h"

#include "collect/perfview_names.h"

#define MAX_LANES 8192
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

/** A pause shows only some time after it began, so the idle sample goes in before later ones. */
static struct pm_error *insert_idle_sample(struct pm_perfview_lines *lines, size_t cpu)
{
	uint64_t time_ns = lines->lanes.items[cpu].end_ns;
	PM_SCOPED(pm_buffer) sample = { 0 };
	put_head(&sample, &(struct pm_line_head){ PM_IDLE_COMM, 0, 0, (int32_t)cpu, time_ns, 0,
						  lines->idle_event });
	pm_buffer_text(&sample, "\n\t               0 idle_or_not_recorded ([idle])\n\n");
	PM_TRY(pm_buffer_check(&sample));
	PM_TRY_ALLOC(pm_buffer_room(&lines->text, sample.size));
	PM_TRY(PM_VECTOR_RESERVE(&lines->marks, lines->marks.count + 1));
	struct pm_line_mark *marks = lines->marks.items;
	size_t offset = lines->text.size;
	size_t place = lines->marks.count++;
	for (; place && marks[place - 1].time_ns > time_ns; place--) {
		offset = marks[place - 1].offset;
		marks[place] =
			(struct pm_line_mark){ marks[place - 1].time_ns, offset + sample.size };
	}
	marks[place] = (struct pm_line_mark){ time_ns, offset };
	uint8_t *at = lines->text.data + offset;
	memmove(at + sample.size, at, lines->text.size - offset);
	memcpy(at, sample.data, sample.size);
	lines->text.size += sample.size;
	return NULL;
}

static struct pm_error *close_paused_lanes(struct pm_perfview_lines *lines, uint64_t now_ns)
{
	lines->first_pause_ns = UINT64_MAX;
	for (size_t cpu = 0; cpu < lines->lanes.count; cpu++) {
		struct pm_cpu_lane *lane = &lines->lanes.items[cpu];
		if (lane->pause_ns && lane->pause_ns <= now_ns) {
			PM_TRY(insert_idle_sample(lines, cpu));
			lane->pause_ns = 0;
		} else if (lane->pause_ns) {
			lines->first_pause_ns = PM_MIN(lines->first_pause_ns, lane->pause_ns);
		}
	}
	return NULL;
}

/** Writes the samples that no idle sample can come before any more. */
static struct pm_error *write_settled(struct pm_perfview_lines *lines)
{
	struct pm_buffer *text = &lines->text;
	PM_TRY(pm_buffer_check(text));
	uint64_t settled_ns = UINT64_MAX;
	PM_VECTOR_EACH(lane, &lines->lanes) {
		if (lane->pause_ns && text->size < MAX_HELD_BYTES)
			settled_ns = PM_MIN(settled_ns, lane->end_ns);
	}
	struct pm_line_mark *marks = lines->marks.items;
	size_t count = lines->marks.count;
	while (count && marks[count - 1].time_ns > settled_ns)
		count--;
	size_t size = count < lines->marks.count ? marks[count].offset : text->size;
	lines->held_bytes = text->size - size;
	if (!size)
		return NULL;
	if (!lines->has_begun)
		PM_TRY(pm_zip_writer_begin(lines->zip, "%s", lines->name));
	lines->has_begun = true;
	PM_TRY(pm_zip_writer_write(lines->zip, text->data, size));
	memmove(text->data, text->data + size, lines->held_bytes);
	text->size = lines->held_bytes;
	lines->marks.count -= count;
	for (size_t i = 0; i < lines->marks.count; i++)
		marks[i] = (struct pm_line_mark){ marks[count + i].time_ns,
						  marks[count + i].offset - size };
	return NULL;
}

static struct pm_error *advance(struct pm_perfview_lines *lines, uint64_t time_ns)
{
	lines->now_ns = PM_MAX(lines->now_ns, time_ns);
	if (lines->now_ns >= lines->first_pause_ns)
		PM_TRY(close_paused_lanes(lines, lines->now_ns));
	if (lines->text.size >= lines->held_bytes + WRITE_BYTES)
		PM_TRY(write_settled(lines));
	return PM_VECTOR_PUSH(&lines->marks,
			      (struct pm_line_mark){ lines->now_ns, lines->text.size });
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

/** Without recorded CPUs, threads that run at the same time must still not share one. */
static size_t choose_lane(const struct pm_perfview_lines *lines, const struct pm_line_head *head)
{
	if (head->cpu >= 0)
		return (size_t)head->cpu % MAX_LANES;
	size_t idle = lines->lanes.count % MAX_LANES;
	for (size_t cpu = lines->lanes.count; cpu--;) {
		const struct pm_cpu_lane *lane = &lines->lanes.items[cpu];
		if (lane->pause_ns && lane->tid == head->tid)
			return cpu;
		if (!lane->pause_ns)
			idle = cpu;
	}
	return idle;
}

struct pm_error *pm_perfview_lines_begin_cpu(struct pm_perfview_lines *lines,
					     const struct pm_line_head *head, uint64_t weight_ns)
{
	lines->idle_event = head->event;
	PM_TRY(advance(lines, head->time_ns));
	size_t cpu = choose_lane(lines, head);
	if (cpu >= lines->lanes.count)
		PM_TRY(PM_VECTOR_RESIZE(&lines->lanes, cpu + 1));
	/* Timers are not punctual, so a sample that is a little late is no sign of a pause. */
	uint64_t end_ns = pm_saturating_add(lines->now_ns, weight_ns);
	uint64_t pause_ns = pm_saturating_add(end_ns, weight_ns / 2 + 1);
	lines->lanes.items[cpu] = (struct pm_cpu_lane){ end_ns, pause_ns, head->tid };
	lines->first_pause_ns = PM_MIN(lines->first_pause_ns, pause_ns);
	struct pm_line_head placed = *head;
	placed.cpu = (int32_t)cpu;
	placed.time_ns = lines->now_ns;
	put_head(&lines->text, &placed);
	return NULL;
}

struct pm_error *pm_perfview_lines_finish(struct pm_perfview_lines *lines)
{
	PM_TRY(close_paused_lanes(lines, UINT64_MAX));
	return write_settled(lines);
}

void pm_perfview_lines_fini(struct pm_perfview_lines *lines)
{
	pm_buffer_fini(&lines->text);
	PM_VECTOR_FINI(&lines->lanes);
	PM_VECTOR_FINI(&lines->marks);
}
