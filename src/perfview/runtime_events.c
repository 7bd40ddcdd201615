#include "perfview/runtime_events.h"

#include "base/map.h"
#include "base/text.h"
#include "base/vector.h"

#define MAX_FIELDS 10
#define HEAP_STATS_V1_SIZE 94

/** A layout that has been declared to the CTF trace. */
struct class
{
	uint32_t id;
	char letters[MAX_FIELDS + 1];
};

struct conversion {
	struct pm_ctf *ctf;
	struct pm_runtime_trace *trace;
	PM_VECTOR(struct class) classes;
	struct pm_map class_of_layout; /* indexes, plus one */
	struct pm_buffer payload;
	struct pm_buffer text;
};

static void conversion_fini(struct conversion *conversion)
{
	PM_VECTOR_FINI(&conversion->classes);
	pm_map_fini(&conversion->class_of_layout);
	pm_buffer_fini(&conversion->payload);
	pm_buffer_fini(&conversion->text);
}

static struct pm_ctf_field describe(char letter)
{
	switch (letter) {
	case 'b':
		return (struct pm_ctf_field){ .type = PM_CTF_UNSIGNED, .size = 1 };
	case 'h':
		return (struct pm_ctf_field){ .type = PM_CTF_UNSIGNED, .size = 2 };
	case 'w':
		return (struct pm_ctf_field){ .type = PM_CTF_UNSIGNED, .size = 4 };
	case 'i':
		return (struct pm_ctf_field){ .type = PM_CTF_SIGNED, .size = 4 };
	case 'd':
		return (struct pm_ctf_field){ .type = PM_CTF_DOUBLE, .size = 8 };
	case 's':
		return (struct pm_ctf_field){ .type = PM_CTF_STRING };
	default:
		return (struct pm_ctf_field){ .type = PM_CTF_UNSIGNED, .size = 8 };
	}
}

static struct pm_error *declare(struct pm_ctf *ctf, const char *provider,
				const struct pm_runtime_layout *layout, struct class *class)
{
	struct pm_ctf_field fields[MAX_FIELDS] = { { "length", PM_CTF_UNSIGNED, 4 },
						   { "__data__", PM_CTF_BYTES } };
	size_t count = layout->fields ? 0 : 2;
	PM_AUTO_FREE char *words = strdup(layout->fields ? layout->fields : "");
	PM_TRY_ALLOC(words);
	char *rest;
	for (char *word = strtok_r(words, " ", &rest); word && count < MAX_FIELDS;
	     word = strtok_r(NULL, " ", &rest)) {
		class->letters[count] = *word;
		fields[count] = describe(*word);
		fields[count++].name = word + 1;
	}
	PM_SCOPED(pm_buffer) name = { 0 };
	pm_buffer_printf(&name, "%s:%s", provider, layout->name);
	PM_TRY(pm_buffer_check(&name));
	return pm_ctf_declare(ctf, pm_buffer_string(&name), fields, count, &class->id);
}

static struct pm_error *find_class(struct conversion *conversion, const char *provider,
				   const struct pm_runtime_layout *layout, const struct class **out)
{
	struct pm_map_entry *entry = pm_map_entry(&conversion->class_of_layout, (uintptr_t)layout);
	PM_TRY_ALLOC(entry);
	if (!entry->number) {
		struct class class = { 0 };
		PM_TRY(declare(conversion->ctf, provider, layout, &class));
		PM_TRY(PM_VECTOR_PUSH(&conversion->classes, class));
		entry->number = conversion->classes.count;
	}
	*out = &conversion->classes.items[entry->number - 1];
	return NULL;
}

/** False when the payload is too short for its layout. */
static bool put_fields(struct conversion *conversion, const char *letters,
		       const struct pm_nettrace_event *event)
{
	struct pm_cursor payload = event->payload;
	unsigned pointer_size = conversion->trace->facts.pointer_size;
	struct pm_buffer *out = &conversion->payload;
	for (; *letters; letters++) {
		if (*letters == 's') {
			/* PerfView's reader skips the byte after a carriage return, even a NUL. */
			conversion->text.size = 0;
			pm_nettrace_put_string(event->utf16, &payload, &conversion->text);
			pm_text_put_utf8(out, pm_buffer_string(&conversion->text));
			out->failed |= conversion->text.failed;
			pm_buffer_u8(out, 0);
			continue;
		}
		unsigned size = describe(*letters).size;
		unsigned stored = *letters == 'p' && pointer_size == 4 ? 4 : size;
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
	const struct class *class = NULL;
	PM_TRY(find_class(conversion, provider, layout, &class));
	struct pm_buffer *payload = &conversion->payload;
	payload->size = 0;
	if (layout->fields ?
		    !put_fields(conversion, class->letters, event) :
		    !put_packed(layout, trace->facts.pointer_size, &event->payload, payload))
		return NULL;
	trace->converted += !is_bookkeeping;
	trace->collections += pm_text_starts_with(layout->name, "GCStart_");
	const struct pm_ctf_event converted = { class->id,   event->time_ns,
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
