/* The text of an address is made once in each worker, and copied from then on. */
#include "base/text.h"
#include "inspect/script/printer.h"

#define MAX_CACHED_BYTES (16 * PM_MIB)
#define STYLE_SHIFT 10

/** One line of a chain: the function at an address, or one that was inlined there. */
struct shown {
	struct pm_frame_name name;
	const struct pm_source_frame *source; /* may be NULL */
	bool is_inlined;
	bool is_mapped;
};

static void put_symbol(const struct shown *shown, bool with_offset, struct pm_buffer *out)
{
	pm_text_put_printable(out, shown->name.symbol ? shown->name.symbol : "[unknown]");
	if (shown->name.symbol && with_offset) {
		pm_buffer_text(out, "+0x");
		pm_buffer_hex(out, shown->name.distance, 0, ' ');
	}
}

static void put_object(const struct shown *shown, uint64_t fields, const char *before,
		       struct pm_buffer *out)
{
	if (!(fields & PM_FIELD_OBJECT) || shown->is_inlined)
		return;
	pm_buffer_printf(out, "%s(", before);
	pm_text_put_printable(out, shown->name.object);
	if ((fields & PM_FIELD_OBJECT_OFFSET) && shown->is_mapped)
		pm_buffer_printf(out, "+0x%llx", (unsigned long long)shown->name.offset);
	pm_buffer_char(out, ')');
}

static void put_code(const struct shown *shown, uint64_t fields, struct pm_buffer *out)
{
	if (fields & PM_FIELD_SYMBOL) {
		pm_buffer_char(out, ' ');
		put_symbol(shown, fields & PM_FIELD_SYMBOL_OFFSET, out);
	}
	put_object(shown, fields, " ", out);
}

static void put_line(struct pm_printer *printer, const struct shown *shown, uint64_t fields,
		     struct pm_buffer *out)
{
	pm_buffer_hex(out, shown->name.vaddr, 16, ' ');
	put_code(shown, fields, out);
	if ((fields & PM_FIELD_SOURCE_LINE) && shown->is_mapped) {
		printer->scratch.size = 0;
		pm_namer_put_line(&printer->namer, &shown->name, shown->source, &printer->scratch);
		pm_buffer_text(out, "\n  ");
		pm_text_put_printable(out, pm_buffer_string(&printer->scratch));
	}
	if (shown->is_inlined)
		pm_buffer_text(out, " (inlined)");
}

static void put_json(const struct shown *shown, uint64_t fields, struct pm_buffer *out)
{
	pm_buffer_printf(out, "{\"address\":\"0x%llx\"", (unsigned long long)shown->name.vaddr);
	if ((fields & PM_FIELD_SYMBOL) && shown->name.symbol) {
		pm_buffer_text(out, ",\"sym\":");
		pm_text_put_json(out, shown->name.symbol);
		if (fields & PM_FIELD_SYMBOL_OFFSET)
			pm_buffer_printf(out, ",\"symoff\":%llu",
					 (unsigned long long)shown->name.distance);
	}
	if ((fields & PM_FIELD_OBJECT) && shown->is_mapped) {
		pm_buffer_text(out, ",\"dso\":");
		pm_text_put_json(out, shown->name.object);
		if (fields & PM_FIELD_OBJECT_OFFSET)
			pm_buffer_printf(out, ",\"dsoff\":\"0x%llx\"",
					 (unsigned long long)shown->name.offset);
	}
	if ((fields & PM_FIELD_SOURCE_LINE) && shown->source && *shown->source->file) {
		pm_buffer_text(out, ",\"file\":");
		pm_text_put_json(out, shown->source->file);
		pm_buffer_printf(out, ",\"line\":%u", shown->source->line);
	}
	pm_buffer_text(out, shown->is_inlined ? ",\"inlined\":true}" : "}");
}

static void put_shown(struct pm_printer *printer, const struct shown *shown, uint64_t fields,
		      enum pm_frame_style style, struct pm_buffer *out)
{
	switch (style) {
	case PM_STYLE_CHAIN:
		pm_buffer_char(out, '\t');
		put_line(printer, shown, fields, out);
		pm_buffer_char(out, '\n');
		break;
	case PM_STYLE_LEAF:
		put_line(printer, shown, fields, out);
		break;
	case PM_STYLE_DATA:
		put_code(shown, fields, out);
		break;
	case PM_STYLE_BRANCH:
	case PM_STYLE_BRANCH_OFFSET:
		pm_buffer_text(out, "0x");
		pm_buffer_hex(out,
			      style == PM_STYLE_BRANCH ? shown->name.vaddr : shown->name.offset, 0,
			      ' ');
		put_object(shown, fields, "", out);
		break;
	case PM_STYLE_BRANCH_SYMBOL:
		put_symbol(shown, true, out);
		put_object(shown, fields, "", out);
		break;
	case PM_STYLE_JSON:
	case PM_STYLE_JSON_DATA:
	case PM_STYLE_JSON_CHAIN:
		put_json(shown, fields, out);
		pm_buffer_text(out, style == PM_STYLE_JSON_CHAIN ? "," : "");
		break;
	}
}

static struct pm_error *render(struct pm_printer *printer, uint64_t fields,
			       enum pm_frame_style style, const struct pm_frame *frame,
			       struct pm_buffer *out)
{
	struct shown shown = { .is_mapped = frame->module || frame->code };
	if (style == PM_STYLE_DATA || style == PM_STYLE_JSON_DATA)
		PM_TRY(pm_namer_name_data(&printer->namer, printer->item->view, frame,
					  &shown.name));
	else
		PM_TRY(pm_namer_name(&printer->namer, printer->item->view, frame, &shown.name));
	if (style == PM_STYLE_BRANCH_OFFSET)
		shown.name.offset = frame->offset; /* in the kernel too */
	bool shows_inlines = (style == PM_STYLE_CHAIN || style == PM_STYLE_JSON_CHAIN) &&
			     shown.name.symbol && !printer->namer.naming.hides_inlines;
	const struct pm_source_stack *source = NULL;
	if (shows_inlines || (fields & PM_FIELD_SOURCE_LINE))
		PM_TRY(pm_namer_source(&printer->namer, frame, &source));
	size_t inlined_count = source && shows_inlines ? source->depth - 1 : 0;
	for (size_t i = 0; i < inlined_count; i++) {
		struct shown inlined = shown;
		inlined.source = &source->frames[i];
		inlined.is_inlined = true;
		PM_TRY(pm_namer_inlined(&printer->namer, inlined.source, &inlined.name.symbol));
		put_shown(printer, &inlined, fields, style, out);
	}
	shown.source = source ? &source->frames[inlined_count] : NULL;
	put_shown(printer, &shown, fields, style, out);
	return pm_buffer_check(out);
}

static struct pm_error *fill(struct pm_printer *printer, uint64_t fields, enum pm_frame_style style,
			     const struct pm_frame *frame, struct pm_cached_text *slot)
{
	struct pm_buffer *texts = &printer->frame_texts;
	if (texts->size > MAX_CACHED_BYTES) {
		texts->size = 0;
		memset(printer->frames, 0, sizeof(printer->frames));
	}
	size_t start = texts->size;
	PM_TRY(render(printer, fields, style, frame, texts));
	slot->start = (uint32_t)start;
	slot->size = (uint32_t)(texts->size - start);
	return NULL;
}

struct pm_error *pm_printer_frames(struct pm_printer *printer, uint64_t fields,
				   enum pm_frame_style style, const struct pm_frame *frames,
				   size_t count)
{
	const struct pm_item *item = printer->item;
	/* Never 0, which is what a free slot has. */
	uint32_t traits =
		((uint32_t)style + 1) << STYLE_SHIFT | (uint32_t)(fields & PM_FIELDS_OF_CODE);
	for (const struct pm_frame *frame = frames; frame < frames + count; frame++) {
		struct pm_frame_key key = pm_frame_key(item->view, frame);
		key.traits |= traits;
		struct pm_cached_text *slot =
			&printer->frames[pm_frame_key_slot(&key, PM_FRAME_CACHE_BITS)];
		if (PM_UNLIKELY(!pm_frame_key_equal(&slot->key, &key))) {
			PM_TRY(fill(printer, fields, style, frame, slot));
			slot->key = key;
		}
		pm_buffer_bytes(item->text, printer->frame_texts.data + slot->start, slot->size);
	}
	return NULL;
}

struct pm_error *pm_printer_address(struct pm_printer *printer, uint64_t fields,
				    enum pm_frame_style style, uint64_t vaddr)
{
	struct pm_frame frame;
	PM_TRY(pm_item_place(printer->item, vaddr, PM_MODE_UNKNOWN, &frame));
	return pm_printer_frames(printer, fields, style, &frame, 1);
}
