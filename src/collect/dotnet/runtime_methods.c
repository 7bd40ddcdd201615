#include "collect/dotnet/runtime_methods.h"

#include "base/interner.h"
#include "base/map.h"
#include "base/text.h"
#include "perfview/runtime_events.h"

#include <inttypes.h>

/* The ids of the verbose events, while the program runs and in the rundown that ends a trace. */
#define METHOD_LOAD 143
#define MODULE_LOAD 152
#define METHOD_AT_END 144
#define MODULE_AT_END 154

#define FLAG_COMPILED 0x8
#define TIER_SHIFT 7

struct method {
	uint64_t module;
	uint64_t start_vaddr;
	uint32_t size;
	uint32_t flags;
	const char *type;
	const char *name;
	const char *signature; /* "instance void  (int32)" */
};

struct listing {
	bool with_compiled;
	PM_VECTOR(struct method) methods;
	struct pm_map assemblies; /* their names, by module id */
	struct pm_interner strings;
	struct pm_buffer text;
	struct pm_utf16 *utf16; /* of the event being read */
};

static void listing_fini(struct listing *listing)
{
	PM_VECTOR_FINI(&listing->methods);
	pm_map_fini(&listing->assemblies);
	pm_interner_fini(&listing->strings);
	pm_buffer_fini(&listing->text);
}

static struct pm_error *read_string(struct listing *listing, struct pm_cursor *payload,
				    const char **out)
{
	struct pm_buffer *text = &listing->text;
	text->size = 0;
	pm_nettrace_put_string(listing->utf16, payload, text);
	for (size_t i = 0; i < text->size; i++)
		text->data[i] = PM_MAX(text->data[i], ' '); /* it is to stay on its line */
	uint32_t id;
	PM_TRY(pm_interner_add_string(&listing->strings, pm_buffer_string(text), &id));
	*out = pm_interner_string(&listing->strings, id);
	return pm_buffer_check(text);
}

/** Checks a method's type, name and signature: the runtime's own map garbles all but ASCII. */
static bool has_ascii_names(struct pm_cursor payload)
{
	for (int ended = 0; ended < 3;) {
		uint16_t unit = pm_cursor_u16(&payload);
		if (unit > 0x7f)
			return false;
		ended += !unit;
	}
	return true;
}

static struct pm_error *read_method(struct listing *listing, struct pm_cursor payload)
{
	struct method method;
	pm_cursor_skip(&payload, 8); /* its id */
	method.module = pm_cursor_u64(&payload);
	method.start_vaddr = pm_cursor_u64(&payload);
	method.size = pm_cursor_u32(&payload);
	pm_cursor_skip(&payload, 4); /* its token */
	method.flags = pm_cursor_u32(&payload);
	bool is_in_own_map = (method.flags & FLAG_COMPILED) && !listing->with_compiled;
	if (is_in_own_map && has_ascii_names(payload))
		return NULL;
	PM_TRY(read_string(listing, &payload, &method.type));
	PM_TRY(read_string(listing, &payload, &method.name));
	PM_TRY(read_string(listing, &payload, &method.signature));
	return payload.overrun ? NULL : PM_VECTOR_PUSH(&listing->methods, method);
}

static struct pm_error *read_module(struct listing *listing, struct pm_cursor payload)
{
	struct pm_map_entry *entry = pm_map_entry(&listing->assemblies, pm_cursor_u64(&payload));
	PM_TRY_ALLOC(entry);
	pm_cursor_skip(&payload, 16); /* the assembly's id, flags and a spare field */
	const char *path = "";
	PM_TRY(read_string(listing, &payload, &path));
	entry->pointer = (void *)pm_text_base_name(path);
	return NULL;
}

static struct pm_error *take_event(void *context, const struct pm_nettrace_event *event)
{
	struct listing *listing = context;
	listing->utf16 = event->utf16;
	bool is_rundown = pm_text_equal(event->kind->provider, PM_RUNTIME_PROVIDER "Rundown");
	if (!is_rundown && !pm_text_equal(event->kind->provider, PM_RUNTIME_PROVIDER))
		return NULL;
	if (event->kind->id == (is_rundown ? METHOD_AT_END : METHOD_LOAD))
		return read_method(listing, event->payload);
	if (event->kind->id == (is_rundown ? MODULE_AT_END : MODULE_LOAD))
		return read_module(listing, event->payload);
	return NULL;
}

/** As the runtime spells it: "RETURN [Assembly] Type::Method(arguments)[Tier]". */
static void put_method(const struct listing *listing, const struct method *method,
		       struct pm_buffer *out)
{
	static const char *const tiers[] = { "",
					     "[MinOptJitted]",
					     "[Optimized]",
					     "[QuickJitted]",
					     "[OptimizedTier1]",
					     "[OptimizedTier1OSR]",
					     "[QuickJittedInstrumented]",
					     "[OptimizedTier1Instrumented]" };
	const char *gap = strstr(method->signature, "  (");
	pm_buffer_printf(out, "%" PRIx64 " %" PRIx32 " %.*s [", method->start_vaddr, method->size,
			 gap ? (int)(gap - method->signature) : 1, gap ? method->signature : "?");
	const char *file = pm_map_pointer(&listing->assemblies, method->module);
	if (!file || !*file)
		file = "unknown";
	size_t length = strlen(file) - (pm_text_ends_with(file, ".dll") ? strlen(".dll") : 0);
	for (size_t i = 0; i < length; i++)
		pm_buffer_char(out, file[i] == ' ' ? '_' : file[i]);
	pm_buffer_printf(out, "] %s::%s%s%s\n", method->type, method->name, gap ? gap + 2 : "()",
			 method->flags & FLAG_COMPILED ?
				 tiers[(method->flags >> TIER_SHIFT) % PM_COUNTOF(tiers)] :
				 "[PreJIT]");
}

struct pm_error *pm_runtime_methods_put_map(struct pm_input *nettrace, bool with_compiled,
					    struct pm_buffer *out)
{
	PM_SCOPED(listing) listing = { with_compiled };
	struct pm_nettrace_facts facts = { 0 };
	PM_AUTO(pm_error) error = pm_nettrace_read(nettrace, take_event, &listing, &facts);
	/* Damage is reported when the trace is converted. */
	if (pm_error_code(error) == PM_ENOMEM)
		return PM_MOVE(error);
	PM_VECTOR_EACH(method, &listing.methods)
		put_method(&listing, method, out);
	return pm_buffer_check(out);
}
