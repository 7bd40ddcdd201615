#include "perfview/runtime_events.h"

#include "base/map.h"
#include "base/text.h"

#define MAX_FIELDS 10
#define HEAP_STATS_V1_SIZE 94

struct conversion {
	struct pm_ctf *ctf;
	struct pm_runtime_trace *trace;
	struct pm_map class_of_layout; /* the ids in the CTF trace, plus one */
	struct pm_buffer payload;
	struct pm_buffer text;
};

static void conversion_fini(struct conversion *conversion)
{
	pm_map_fini(&conversion->class_of_layout);
	pm_buffer_fini(&conversion->payload);
	pm_buffer_fini(&conversion->text);
}

/** By the letter that a field has in a layout. */
static const struct pm_ctf_field types[] = {
	['b'] = { NULL, PM_CTF_UNSIGNED, 1 }, ['h'] = { NULL, PM_CTF_UNSIGNED, 2 },
	['w'] = { NULL, PM_CTF_UNSIGNED, 4 }, ['q'] = { NULL, PM_CTF_UNSIGNED, 8 },
	['p'] = { NULL, PM_CTF_UNSIGNED, 8 }, ['i'] = { NULL, PM_CTF_SIGNED, 4 },
	['d'] = { NULL, PM_CTF_DOUBLE, 8 },   ['s'] = { NULL, PM_CTF_STRING },
};

static struct pm_error *declare(struct pm_ctf *ctf, const char *provider,
				const struct pm_runtime_layout *layout, uint32_t *out_id)
{
	struct pm_ctf_field fields[MAX_FIELDS] = { { "length", PM_CTF_UNSIGNED, 4 },
						   { "__data__", PM_CTF_BYTES } };
	size_t count = layout->fields ? 0 : 2;
	PM_AUTO_FREE char *words = strdup(layout->fields ? layout->fields : "");
	PM_TRY_ALLOC(words);
	char *rest;
	for (char *word = strtok_r(words, " ", &rest); word && count < MAX_FIELDS;
	     word = strtok_r(NULL, " ", &rest)) {
		fields[count] = types[(uint8_t)*word];
		fields[count++].name = word + 1;
	}
	PM_SCOPED(pm_buffer) name = { 0 };
	pm_buffer_printf(&name, "%s:%s", provider, layout->name);
	PM_TRY(pm_buffer_check(&name));
	return pm_ctf_declare(ctf, pm_buffer_string(&name), fields, count, out_id);
}

/** False when the payload is too short for its layout. */
static bool put_fields(struct conversion *conversion, const char *fields,
		       const struct pm_nettrace_event *event)
{
	struct pm_cursor payload = event->payload;
	unsigned pointer_size = conversion->trace->facts.pointer_size;
	struct pm_buffer *out = &conversion->payload;
	for (const char *letter = fields; *letter; letter = strchrnul(letter, ' ')) {
		letter += *letter == ' ';
		if (*letter == 's') {
			/* PerfView's reader skips the byte after a carriage return, even a NUL. */
			conversion->text.size = 0;
			pm_nettrace_put_string(event->utf16, &payload, &conversion->text);
			pm_text_put_utf8(out, pm_buffer_string(&conversion->text));
			out->failed |= conversion->text.failed;
			pm_buffer_u8(out, 0);
			continue;
		}
		unsigned size = types[(uint8_t)*letter].size;
		unsigned stored = *letter == 'p' && pointer_size == 4 ? 4 : size;
		const uint8_t *bytes = pm_cursor_bytes(&payload, stored);
		if (!bytes)
			return false;
		pm_buffer_bytes(out, bytes, stored);
		pm_buffer_fill(out, 0, size - stored);
	}
	return !payload.overrun;
}

/** False for a 32-bit process, whose pointers inside the bytes PerfView would misread. */
static bool put_packed(const struct pm_runtime_layout *layout, unsigned pointer_size,
		       const struct pm_cursor *payload, struct pm_buffer *out)
{
	size_t size = payload->size;
	bool is_heap_stats = pm_text_equal(layout->name, "GCHeapStats_V1");
	if (is_heap_stats)
		size = PM_MIN(size, HEAP_STATS_V1_SIZE);
	pm_buffer_le32(out, (uint32_t)size);
	pm_buffer_le32(out, (uint32_t)size);
	pm_buffer_bytes(out, payload->data, size);
	bool has_pointers = pm_text_starts_with(layout->name, "GC") && !is_heap_stats;
	return pointer_size == 8 || !has_pointers;
}

static struct pm_error *convert_event(void *context, const struct pm_nettrace_event *event)
{
	struct conversion *conversion = context;
	struct pm_runtime_trace *trace = conversion->trace;
	bool is_bookkeeping = pm_text_equal(event->kind->provider, PM_RUNTIME_PROVIDER "Rundown") ||
			      pm_text_equal(event->kind->provider, PM_EVENTPIPE_PROVIDER);
	trace->bookkeeping_events += is_bookkeeping;
	const char *provider;
	const struct pm_runtime_layout *layout = pm_runtime_layout_find(event->kind, &provider);
	/* The runtime's version is of no use without other events. */
	if (!layout || (is_bookkeeping && !trace->converted))
		return NULL;
	struct pm_map_entry *class = pm_map_entry(&conversion->class_of_layout, (uintptr_t)layout);
	PM_TRY_ALLOC(class);
	uint32_t id = (uint32_t)class->number - 1;
	if (!class->number)
		PM_TRY(declare(conversion->ctf, provider, layout, &id));
	class->number = id + 1;
	struct pm_buffer *payload = &conversion->payload;
	payload->size = 0;
	if (layout->fields ?
		    !put_fields(conversion, layout->fields, event) :
		    !put_packed(layout, trace->facts.pointer_size, &event->payload, payload))
		return NULL;
	trace->converted += !is_bookkeeping;
	trace->collections += pm_text_starts_with(layout->name, "GCStart_");
	const struct pm_ctf_event converted = { id,	     event->time_ns,
						trace->pid,  (int32_t)event->thread,
						trace->comm, payload };
	return pm_ctf_add(conversion->ctf, &converted);
}

struct pm_error *pm_runtime_events_convert(struct pm_input *input, struct pm_ctf *ctf,
					   struct pm_runtime_trace *trace)
{
	PM_SCOPED(conversion) conversion = { ctf, trace };
	struct pm_error *error = pm_nettrace_read(input, convert_event, &conversion, &trace->facts);
	return pm_error_first(pm_ctf_end_stream(ctf), error);
}
