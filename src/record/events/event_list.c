#include "record/events/event_list.h"

#include "record/events/event_names.h"
#include "record/events/tracefs.h"

#include <fnmatch.h>

static struct pm_error *add(struct pm_event_list *list, const char *name)
{
	PM_TRY_ALLOC(name);
	return PM_VECTOR_PUSH(&list->events, (struct pm_recorder_event){ .name = name });
}

static struct pm_error *add_matches(struct pm_event_list *list, const char *name)
{
	size_t length = PM_MIN(pm_event_name_stem_length(name), strcspn(name, "/"));
	const char *pattern = pm_arena_copy(list->arena, name, length);
	PM_TRY_ALLOC(pattern);
	if (!strchr(pattern, ':'))
		return pm_error_new(PM_EUSAGE, "wildcards are for tracepoints, as in 'sched:*'");
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_tracefs_list(&text));
	size_t count_before = list->events.count;
	for (char *rest = (char *)text.data, *line; (line = strsep(&rest, "\n"));) {
		if (fnmatch(pattern, line, 0) == 0)
			PM_TRY(add(list,
				   pm_arena_printf(list->arena, "%s%s", line, name + length)));
	}
	if (list->events.count == count_before)
		return pm_error_new(PM_EUSAGE, "no tracepoint matches; %s",
				    pm_tracefs_how_to_list());
	return NULL;
}

static struct pm_error *add_word(struct pm_event_list *list, const char *word, size_t length)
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
static struct pm_error *close_group(struct pm_event_list *list, size_t first, const char *modifiers,
				    size_t length)
{
	for (size_t i = first; i < list->events.count; i++) {
		struct pm_recorder_event *event = &list->events.items[i];
		event->joins_group = i > first;
		PM_TRY_ALLOC(event->name = pm_arena_printf(list->arena, "%s%.*s", event->name,
							   (int)length, modifiers));
	}
	return NULL;
}

/** A comma between slashes, as in "cpu/event=1,inv/", belongs to the word. */
static const char *end_of_word(const char *text)
{
	for (bool is_in_terms = false; *text && (is_in_terms || *text != ','); text++)
		is_in_terms ^= *text == '/';
	return text;
}

struct pm_error *pm_event_list_add(struct pm_event_list *list, const char *text)
{
	bool is_in_group = false;
	size_t leader = list->latest = list->events.count;
	for (const char *word = text, *end;; word = end + 1) {
		end = end_of_word(word);
		if (*word == '{' && !is_in_group) {
			is_in_group = true;
			leader = list->events.count;
			word++;
		}
		const char *brace = is_in_group ? memchr(word, '}', (size_t)(end - word)) : NULL;
		bool ends_group = brace && (brace + 1 == end || brace[1] == ':');
		PM_TRY(add_word(list, word, (size_t)((ends_group ? brace : end) - word)));
		if (ends_group) {
			PM_TRY(close_group(list, leader, brace + 1, (size_t)(end - brace - 1)));
			is_in_group = false;
		}
		if (!*end)
			break;
	}
	return is_in_group ? pm_error_new(PM_EUSAGE, "a group of events lacks its closing }") :
			     NULL;
}

struct pm_error *pm_event_list_filter(struct pm_event_list *list, const char *filter)
{
	if (!list->events.count)
		return pm_error_new(PM_EUSAGE, "--filter comes after the -e that it is for");
	for (size_t i = list->latest; i < list->events.count; i++) {
		struct pm_recorder_event *event = &list->events.items[i];
		PM_TRY_ALLOC(event->filter = event->filter ?
						     pm_arena_printf(list->arena, "(%s) && (%s)",
								     event->filter, filter) :
						     pm_arena_string(list->arena, filter));
	}
	return NULL;
}

struct pm_error *pm_event_list_store(const struct pm_event_list *list,
				     struct pm_recorder_options *options)
{
	options->event_count = list->events.count;
	if (list->events.count)
		PM_TRY_ALLOC(options->events = pm_arena_copy(list->arena, list->events.items,
							     list->events.count *
								     sizeof(*list->events.items)));
	return NULL;
}

void pm_event_list_fini(struct pm_event_list *list)
{
	PM_VECTOR_FINI(&list->events);
}
