#include "record/event_list.h"

#include "base/vector.h"
#include "record/tracefs.h"

#include <fnmatch.h>

struct event_list {
	struct pm_arena *arena;
	PM_VECTOR(struct pm_recorder_event) events;
};

static void event_list_fini(struct event_list *list)
{
	PM_VECTOR_FINI(&list->events);
}

/** The end of @name from the colon before its modifiers on, which is "" when it has none. */
static const char *find_modifiers(const char *name)
{
	const char *colon = strrchr(name, ':');
	return colon && !colon[1 + strspn(colon + 1, "ukp")] ? colon : name + strlen(name);
}

static struct pm_error *add(struct event_list *list, const char *name)
{
	PM_TRY_ALLOC(name);
	return PM_VECTOR_PUSH(&list->events, (struct pm_recorder_event){ .name = name });
}

static struct pm_error *add_matches(struct event_list *list, const char *name)
{
	const char *modifiers = find_modifiers(name);
	const char *pattern = pm_arena_copy(list->arena, name, (size_t)(modifiers - name));
	PM_TRY_ALLOC(pattern);
	if (!strchr(pattern, ':'))
		return pm_error_new(PM_EUSAGE, "wildcards are for tracepoints, as in 'sched:*'");
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_tracefs_list(&text));
	size_t count_before = list->events.count;
	for (char *rest = (char *)text.data, *line; (line = strsep(&rest, "\n"));) {
		if (fnmatch(pattern, line, 0) == 0)
			PM_TRY(add(list, pm_arena_printf(list->arena, "%s%s", line, modifiers)));
	}
	if (list->events.count == count_before)
		return pm_error_new(PM_EUSAGE, "no tracepoint matches; "
					       "/sys/kernel/tracing/available_events lists them");
	return NULL;
}

static struct pm_error *add_word(struct event_list *list, const char *word, size_t length)
{
	const char *name = pm_arena_copy(list->arena, word, length);
	PM_TRY_ALLOC(name);
	if (strpbrk(name, "{}"))
		return pm_error_new(PM_EUSAGE, "a group of events is written '{a,b}' or '{a,b}:u'");
	if (!strpbrk(name, "*?["))
		return add(list, name);
	return pm_error_wrap(add_matches(list, name), "cannot record %s", name);
}

/** Makes a group of the events from @first on. @modifiers is "", or starts with a colon. */
static struct pm_error *close_group(struct event_list *list, size_t first, const char *modifiers)
{
	for (size_t i = first; i < list->events.count; i++) {
		struct pm_recorder_event *event = &list->events.items[i];
		event->joins_group = i > first;
		bool has_colon = *modifiers && *find_modifiers(event->name);
		PM_TRY_ALLOC(event->name = pm_arena_printf(list->arena, "%s%s", event->name,
							   modifiers + has_colon));
	}
	return NULL;
}

struct pm_error *pm_event_list_parse(const char *const *words, size_t count, struct pm_arena *arena,
				     struct pm_recorder_options *options)
{
	PM_SCOPED(event_list) list = { .arena = arena };
	bool is_in_group = false;
	size_t leader = 0;
	for (size_t i = 0; i < count; i++) {
		const char *word = words[i];
		if (*word == '{' && !is_in_group) {
			is_in_group = true;
			leader = list.events.count;
			word++;
		}
		const char *brace = is_in_group ? strchr(word, '}') : NULL;
		bool ends_group = brace && (!brace[1] || brace[1] == ':');
		PM_TRY(add_word(&list, word, ends_group ? (size_t)(brace - word) : strlen(word)));
		if (ends_group) {
			PM_TRY(close_group(&list, leader, brace + 1));
			is_in_group = false;
		}
	}
	if (is_in_group)
		return pm_error_new(PM_EUSAGE, "a group of events lacks its closing }");
	size_t size = list.events.count * sizeof(*list.events.items);
	struct pm_recorder_event *events = pm_arena_allocate(arena, size + 1);
	PM_TRY_ALLOC(events);
	if (size)
		memcpy(events, list.events.items, size);
	options->events = events;
	options->event_count = list.events.count;
	return NULL;
}
