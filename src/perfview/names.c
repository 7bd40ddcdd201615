#include "perfview/names.h"

#include "object/kernel/addresses.h"
#include "resolve/jit.h"

#include <ctype.h>

#define MAX_COMM_BYTES 64
/* PerfView cuts a sample that does not fit its buffer, and C++ templates have no limit. */
#define MAX_NAME_BYTES 2048

/** PerfView reads bytes as Latin-1, in which two that UTF-8 uses are blanks. */
static bool is_printable(char character)
{
	return character >= ' ' && character < 0x7f;
}

void pm_perfview_put_comm(struct pm_buffer *out, const char *comm)
{
	comm += strspn(comm, " ");
	size_t length = strnlen(comm, MAX_COMM_BYTES);
	while (length && comm[length - 1] == ' ')
		length--;
	if (!length)
		pm_buffer_text(out, "unnamed");
	bool word_is_number = true;
	for (size_t i = 0; i < length; i++) {
		char character = comm[i];
		/* "1/2" reads as the ids, "=" as a field of a switch, and "#" as a comment. */
		bool misleads = (character == '/' && word_is_number) || character == '=' ||
				(!i && strchr("#-:", character));
		pm_buffer_char(out, misleads || !is_printable(character) ? '_' : character);
		word_is_number = character == ' ' ||
				 (word_is_number && is_printable(character) && isdigit(character));
	}
}

/** Appends up to @length bytes, with "_" for each of the characters in @reserved. */
static void put_text(struct pm_buffer *out, const char *text, size_t length, const char *reserved)
{
	char kept[MAX_NAME_BYTES + 1];
	length = PM_MIN(length, MAX_NAME_BYTES);
	for (size_t i = 0; i < length; i++)
		kept[i] = (char)(strchr(reserved, text[i]) ? '_' : text[i]);
	kept[length] = '\0';
	pm_text_put_printable(out, kept);
}

/** .NET writes "RETURN [Assembly] Type::Method(arguments)", and PerfView splits it there. */
static bool is_managed_name(const char *name)
{
	const char *open = strstr(name, " [");
	const char *close = open ? strchr(open + 1, ' ') : NULL;
	return close && close - open > 3 && close[-1] == ']' && strstr(close, "::");
}

/** PerfView takes the last "(" to start this, and looks for an assembly in maps and jitted-*.so. */
static void put_module(struct pm_buffer *out, const char *path)
{
	size_t length = strlen(path);
	if (pm_text_ends_with(path, " (deleted)"))
		length -= strlen(" (deleted)");
	if (!length || path[length - 1] == '/') {
		pm_buffer_text(out, "[unknown]");
		return;
	}
	const char *start = length > MAX_NAME_BYTES ? path + length - MAX_NAME_BYTES : path;
	put_text(out, start, (size_t)(path + length - start), "()");
	if ((length >= 4 && !strncasecmp(path + length - 4, ".map", 4)) ||
	    pm_text_starts_with(pm_text_base_name(path), "jitted-"))
		pm_buffer_text(out, ".code");
}

/** The JIT's files are named for its pid, as in /tmp/perf-12.map and /app/jit-12.dump. */
static void put_jit_module(struct pm_buffer *out, const struct pm_named_code *code)
{
	const char *pid = strchrnul(pm_text_base_name(code->module->path), '-');
	pid += *pid == '-';
	int digits = (int)strspn(pid, "0123456789");
	if (is_managed_name(code->name))
		pm_buffer_printf(out, "/tmp/perf-%.*s.map", digits, pid);
	else
		pm_buffer_printf(out, "/tmp/jit-%.*s.code", digits, pid);
}

static uint64_t shown_vaddr(const struct pm_frame *frame)
{
	const struct pm_module *module = frame->module;
	if (!module || !pm_module_is_kernel(module))
		return frame->vaddr;
	if (!module->base_vaddr)
		return 0;
	return pm_kernel_moved(module).base_vaddr +
	       pm_kernel_safe_offset(module, frame->offset + frame->is_return_address);
}

static struct pm_error *write_line(struct pm_namer *namer, const struct pm_frame *frame,
				   struct pm_buffer *out)
{
	struct pm_inline_stack stack;
	PM_TRY(pm_namer_name(namer, frame, PM_DETAIL_NONE, &stack));
	const char *name = stack.frames->name ? stack.frames->name : "";
	name += strspn(name, " ");
	pm_buffer_char(out, '\t');
	pm_buffer_hex(out, shown_vaddr(frame), 16, ' ');
	pm_buffer_char(out, ' ');
	if (*name)
		put_text(out, name, strlen(name), "");
	else
		pm_buffer_text(out, "[unknown]");
	pm_buffer_text(out, " (");
	if (frame->code && !pm_frame_is_remark(frame))
		put_jit_module(out, frame->code);
	else if (frame->module && frame->module->kind == PM_MODULE_KERNEL)
		pm_buffer_text(out, frame->module->is_guest ? "[guest.kernel.kallsyms]" :
							      "[kernel.kallsyms]");
	else
		put_module(out, frame->module ? frame->module->path : "");
	pm_buffer_text(out, ")\n");
	return NULL;
}

/** Frame-pointer chains also stray into the stack and the heap, which perf names in brackets. */
static bool is_jit(const struct pm_frame *frame)
{
	const struct pm_module *module = frame->module;
	if (pm_frame_is_remark(frame))
		return false;
	return frame->code || (module && *module->path == '/' && pm_jit_may_name(module));
}

static struct pm_error *put_frame(struct pm_perfview_frames *frames, const struct pm_frame *frame,
				  struct pm_buffer *out)
{
	const struct pm_frame_key key = pm_frame_key(frame, 0, 0);
	struct pm_frame_slot *slot;
	if (!pm_frame_cache_find(&frames->lines, &key, &slot)) {
		struct pm_buffer *entry = pm_frame_cache_start(&frames->lines);
		pm_buffer_u8(entry, is_jit(frame));
		PM_TRY(write_line(&frames->namer, frame, entry));
		PM_TRY(pm_frame_cache_add(&frames->lines, key, slot));
	}
	const uint8_t *entry = pm_frame_cache_entry(&frames->lines, slot);
	pm_buffer_bytes(out, entry + 1, slot->size - 1);
	frames->jit_count += entry[0];
	frames->named_jit_count += frame->code && !pm_frame_is_remark(frame);
	return NULL;
}

/**
 * Only the first frame of user space comes from a register. The others were read from the stack,
 * so one that points at no code is a word of data, and so is one that claims to be the kernel's.
 */
struct pm_error *pm_perfview_put_stack(struct pm_perfview_frames *frames,
				       const struct pm_stack *stack, struct pm_buffer *out)
{
	static const struct pm_frame blank = { 0 };
	bool is_past_register = false;
	bool is_after_blank = false;
	for (const struct pm_frame *frame = stack->frames; frame < stack->frames + stack->depth;
	     frame++) {
		bool is_user = frame->mode == PM_MODE_USER || frame->mode == PM_MODE_GUEST_USER;
		bool is_shown = (frame->module || frame->code) && (is_user || !is_past_register);
		if (is_user && !is_past_register && !is_shown)
			is_shown = !pm_address_may_be_kernels(frames->architecture, frame->vaddr);
		if (is_shown || !is_after_blank)
			PM_TRY(put_frame(frames, is_shown ? frame : &blank, out));
		is_past_register |= is_user;
		is_after_blank = !is_shown;
	}
	const struct pm_frame cut = pm_cut_frame();
	return stack->is_chain_cut ? put_frame(frames, &cut, out) : NULL;
}

void pm_perfview_frames_fini(struct pm_perfview_frames *frames)
{
	pm_namer_fini(&frames->namer);
	pm_frame_cache_fini(&frames->lines);
}
