/* The text of an address is made once in each worker, and copied from then on. */
#include "base/text.h"
#include "inspect/script/printer.h"

static void put_symbol(const struct pm_frame_name *name, bool with_offset, struct pm_buffer *out)
{
	pm_text_put_printable(out, name->symbol ? name->symbol : "[unknown]");
	if (name->symbol && with_offset) {
		pm_buffer_text(out, "+0x");
		pm_buffer_hex(out, name->distance, 0, ' ');
	}
}

static void put_object(const struct pm_frame_name *name, uint64_t fields, const char *before,
		       struct pm_buffer *out)
{
	if (!(fields & PM_FIELD_OBJECT) || name->is_inlined)
		return;
	pm_buffer_printf(out, "%s(", before);
	pm_text_put_printable(out, name->object);
	if ((fields & PM_FIELD_OBJECT_OFFSET) && name->is_mapped)
		pm_buffer_printf(out, "+0x%llx", (unsigned long long)name->offset);
	pm_buffer_char(out, ')');
}

static void put_code(const struct pm_frame_name *name, uint64_t fields, struct pm_buffer *out)
{
	if (fields & PM_FIELD_SYMBOL) {
		pm_buffer_char(out, ' ');
		put_symbol(name, fields & PM_FIELD_SYMBOL_OFFSET, out);
	}
	put_object(name, fields, " ", out);
}

static void put_line(struct pm_printer *printer, const struct pm_frame_name *name, uint64_t fields,
		     struct pm_buffer *out)
{
	pm_buffer_hex(out, name->vaddr, 16, ' ');
	put_code(name, fields, out);
	if ((fields & PM_FIELD_SOURCE_LINE) && name->is_mapped) {
		const char *path = name->file ? name->file : name->object;
		bool is_whole = name->file && printer->script->naming.has_full_source_paths;
		pm_buffer_text(out, "\n  ");
		pm_text_put_printable(out, is_whole ? path : pm_text_base_name(path));
		if (name->file)
			pm_buffer_printf(out, ":%u", name->line);
		else
			pm_buffer_printf(out, "[%llx]", (unsigned long long)name->offset);
	}
	if (name->is_inlined)
		pm_buffer_text(out, " (inlined)");
}

static void put_json(const struct pm_frame_name *name, uint64_t fields, struct pm_buffer *out)
{
	struct pm_json json = { out, PM_JSON_COMPACT };
	pm_json_open(&json, NULL, '{');
	pm_json_address(&json, "address", name->vaddr);
	if ((fields & PM_FIELD_SYMBOL) && name->symbol) {
		pm_json_string(&json, "sym", name->symbol);
		if (fields & PM_FIELD_SYMBOL_OFFSET)
			pm_json_number(&json, "symoff", name->distance);
	}
	if ((fields & PM_FIELD_OBJECT) && name->is_mapped) {
		pm_json_string(&json, "dso", name->object);
		if (fields & PM_FIELD_OBJECT_OFFSET)
			pm_json_address(&json, "dsoff", name->offset);
	}
	if ((fields & PM_FIELD_SOURCE_LINE) && name->file) {
		pm_json_string(&json, "file", name->file);
		pm_json_number(&json, "line", name->line);
	}
	if (name->is_inlined)
		pm_json_bool(&json, "inlined", true);
	pm_json_close(&json, '}');
}

static void put_name(struct pm_printer *printer, const struct pm_frame_name *name, uint64_t fields,
		     enum pm_frame_style style, struct pm_buffer *out)
{
	switch (style) {
	case PM_STYLE_CHAIN:
		pm_buffer_char(out, '\t');
		put_line(printer, name, fields, out);
		pm_buffer_char(out, '\n');
		break;
	case PM_STYLE_LEAF:
		put_line(printer, name, fields, out);
		break;
	case PM_STYLE_DATA:
		put_code(name, fields, out);
		break;
	case PM_STYLE_BRANCH:
	case PM_STYLE_BRANCH_OFFSET:
		pm_buffer_text(out, "0x");
		pm_buffer_hex(out, style == PM_STYLE_BRANCH ? name->vaddr : name->offset, 0, ' ');
		put_object(name, fields, "", out);
		break;
	case PM_STYLE_BRANCH_SYMBOL:
		put_symbol(name, true, out);
		put_object(name, fields, "", out);
		break;
	case PM_STYLE_JSON:
	case PM_STYLE_JSON_DATA:
	case PM_STYLE_JSON_CHAIN:
		put_json(name, fields, out);
		pm_buffer_text(out, style == PM_STYLE_JSON_CHAIN ? "," : "");
		break;
	}
}

static struct pm_error *render(struct pm_printer *printer, uint64_t fields,
			       enum pm_frame_style style, const struct pm_frame *frame,
			       struct pm_buffer *out)
{
	struct pm_perf_namer *namer = &printer->namer;
	bool shows_inlines = (style == PM_STYLE_CHAIN || style == PM_STYLE_JSON_CHAIN) &&
			     !printer->script->naming.hides_inlines;
	unsigned details = (shows_inlines ? PM_DETAIL_INLINES : 0) |
			   (fields & PM_FIELD_SOURCE_LINE ? PM_DETAIL_LINE : 0);
	struct pm_frame_name name;
	PM_TRY(pm_perf_namer_name(namer, frame, details, &name));
	if (style == PM_STYLE_DATA || style == PM_STYLE_JSON_DATA)
		PM_TRY(pm_perf_namer_add_variable(namer, frame, &name));
	if (style == PM_STYLE_BRANCH_OFFSET)
		name.offset = frame->offset; /* in the kernel too */
	for (size_t level = 0; level < namer->stack.depth; level++) {
		if (shows_inlines)
			pm_perf_namer_select(namer, level, &name);
		put_name(printer, &name, fields, style, out);
	}
	return NULL;
}

struct pm_error *pm_printer_frames(struct pm_printer *printer, uint64_t fields,
				   enum pm_frame_style style, const struct pm_frame *frames,
				   size_t count)
{
	const struct pm_item *item = printer->item;
	struct pm_frame_cache *texts = &printer->frame_texts;
	uint32_t variant = style | (uint32_t)(fields & PM_FIELDS_OF_CODE) / PM_FIELD_SYMBOL << 4;
	for (const struct pm_frame *frame = frames; frame < frames + count; frame++) {
		const struct pm_frame_key key = pm_frame_key(frame, item->view->pid, variant);
		struct pm_frame_slot *slot;
		if (!pm_frame_cache_find(texts, &key, &slot)) {
			PM_TRY(render(printer, fields, style, frame, pm_frame_cache_start(texts)));
			PM_TRY(pm_frame_cache_add(texts, key, slot));
		}
		pm_buffer_bytes(&printer->text, pm_frame_cache_entry(texts, slot), slot->size);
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
