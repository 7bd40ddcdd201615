/* One worker's state in `script`, shared by the files that print the parts of a line. */
#ifndef PM_INSPECT_SCRIPT_PRINTER_H
#define PM_INSPECT_SCRIPT_PRINTER_H

#include "base/json.h"
#include "inspect/script/options.h"
#include "inspect/tracepoints/tracepoints.h"
#include "perfdata/off_cpu.h"
#include "resolve/frame_cache.h"

/** The shapes in which an address is printed. */
enum pm_frame_style {
	PM_STYLE_CHAIN,		/* a line for it and for each function inlined there */
	PM_STYLE_LEAF,		/* at the end of a sample's line */
	PM_STYLE_DATA,		/* what follows a data address */
	PM_STYLE_BRANCH,	/* one end of a branch: brstack */
	PM_STYLE_BRANCH_SYMBOL, /* brstacksym */
	PM_STYLE_BRANCH_OFFSET, /* brstackoff */
	PM_STYLE_JSON,		/* an object */
	PM_STYLE_JSON_DATA,	/* one for a data address */
	PM_STYLE_JSON_CHAIN,	/* objects with commas between, inlined functions first */
};

/** A place where text is missing that depends on earlier lines. The ordered stage fills it in. */
struct pm_text_gap {
	size_t offset;
	enum { PM_GAP_RELATIVE_TIME, PM_GAP_DATA_SOURCE_PADDING } kind;
	uint64_t value; /* the time, or the width of the data source */
};

struct pm_printer {
	const struct pm_script *script;
	const struct pm_header *header;
	const struct pm_item *item; /* the one being printed */
	struct pm_perf_namer namer;
	struct pm_tracepoints *tracepoints;
	struct pm_buffer text; /* of the batch */
	struct pm_buffer gaps; /* in that text: an array of struct pm_text_gap */
	struct pm_buffer scratch;
	uint64_t printed;
	uint64_t cut_chains;

	PM_VECTOR(uint64_t) fields; /* by event */
	size_t event_name_width;

	/* For the counts of `perf stat record`, which get only one worker. */
	PM_VECTOR(struct pm_counter_reading) readings;
	PM_VECTOR(int32_t) cpus; /* what the indexes of STAT records stand for */
	PM_VECTOR(int32_t) threads;
	bool has_counter_heading;

	struct pm_frame_cache frame_texts;
};

/** A STAT record, which waits for the time that the end of its round brings. */
struct pm_counter_reading {
	const struct pm_event *event;
	int32_t cpu;
	int32_t tid;
	uint64_t value;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

/* Each appends to printer->text. */
struct pm_error *pm_printer_sample(struct pm_printer *printer, uint64_t fields);
struct pm_error *pm_printer_sample_json(struct pm_printer *printer, uint64_t fields);
struct pm_error *pm_printer_record(struct pm_printer *printer, uint64_t fields);
struct pm_error *pm_printer_counters(struct pm_printer *printer);
void pm_printer_trace_error(struct pm_printer *printer);

/** Appends perf's words for an enum pm_branch_kind, such as "tr end  syscall". */
void pm_branch_kind_put(unsigned kind, struct pm_buffer *out);

/** The consumer's ordered_batch(): writes the batch's text, with its gaps filled in. */
struct pm_error *pm_printer_flush(void *context, void *state);

/** The columns from the guest's pid to the time. */
void pm_printer_line_start(struct pm_printer *printer, uint64_t fields, const char *comm,
			   const struct pm_record_id *who);
/** The same as members of a JSON object. */
void pm_printer_line_start_json(struct pm_printer *printer, uint64_t fields, const char *comm,
				const struct pm_record_id *who, struct pm_json *json);
struct pm_error *pm_printer_frames(struct pm_printer *printer, uint64_t fields,
				   enum pm_frame_style style, const struct pm_frame *frames,
				   size_t count);
/** Places @vaddr in the sample's thread and prints it. */
struct pm_error *pm_printer_address(struct pm_printer *printer, uint64_t fields,
				    enum pm_frame_style style, uint64_t vaddr);

static inline bool pm_printer_shows_chain(const struct pm_printer *printer, uint64_t fields)
{
	const struct pm_event *event = printer->item->record->event;
	return (fields & PM_FIELD_IP) && !printer->script->hides_chains &&
	       pm_event_has_callchains(event);
}

/** What ID_INDEX says of a guest's record, or NULL. */
static inline const struct pm_id_entry *pm_printer_guest(const struct pm_printer *printer,
							 const struct pm_record_id *who)
{
	const struct pm_id_entry *entry = pm_header_id(printer->header, who->id);
	return entry && entry->machine_pid ? entry : NULL;
}

#endif
