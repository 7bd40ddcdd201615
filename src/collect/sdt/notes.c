#include "collect/sdt/notes.h"

#include "base/cursor.h"
#include "base/text.h"
#include "object/elf/open.h"

#include <ctype.h>
#include <inttypes.h>

#define NOTE_TYPE_STAPSDT 3

/** 0 for an address that the file has no bytes for. */
static uint64_t file_offset(const struct pm_elf_file *file, uint64_t elf_addr)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const GElf_Phdr *segment = &file->segments[i];
		if (segment->p_type == PT_LOAD && elf_addr - segment->p_vaddr < segment->p_filesz)
			return elf_addr - segment->p_vaddr + segment->p_offset;
	}
	return 0;
}

static bool read_site(const struct pm_elf_file *file, struct pm_cursor note,
		      struct pm_sdt_site *out)
{
	uint64_t elf_addr = pm_elf_word(file, &note);
	uint64_t linked_base = pm_elf_word(file, &note);
	uint64_t semaphore = pm_elf_word(file, &note);
	/* Where this section lies now tells how far prelinking has moved the file. */
	const struct pm_elf_section *base = pm_elf_file_find(file, ".stapsdt.base");
	uint64_t shift = base && base->header.sh_addr && linked_base ?
				 base->header.sh_addr - linked_base :
				 0;
	out->architecture = file->facts.architecture;
	out->file_off = file_offset(file, elf_addr + shift);
	out->semaphore_file_off = semaphore ? file_offset(file, semaphore + shift) : 0;
	out->provider = pm_cursor_string(&note);
	out->name = pm_cursor_string(&note);
	out->arguments = pm_cursor_string(&note);
	return !note.overrun && out->file_off;
}

struct pm_error *pm_sdt_notes_read(int fd, uint64_t size, pm_sdt_visitor *visit, void *context)
{
	PM_AUTO(pm_elf_file) file = NULL;
	struct pm_cursor notes = { 0 };
	PM_TRY(pm_only_out_of_memory(pm_elf_file_from_fd(fd, size, "", PM_ELF_COPIED, &file)));
	if (file)
		PM_TRY(pm_elf_file_cursor(file, ".note.stapsdt", &notes));
	while (pm_cursor_left(&notes)) {
		uint64_t name_size = pm_cursor_u32(&notes);
		uint64_t body_size = pm_cursor_u32(&notes);
		uint32_t type = pm_cursor_u32(&notes);
		pm_cursor_skip(&notes, PM_ALIGN_UP(name_size, 4));
		struct pm_cursor body = pm_cursor_slice(&notes, PM_ALIGN_UP(body_size, 4));
		struct pm_sdt_site site;
		if (type == NOTE_TYPE_STAPSDT && read_site(file, body, &site))
			PM_TRY(visit(context, &site));
	}
	return NULL;
}

static bool scan_number(const char **text, int64_t *out)
{
	bool is_negative = pm_text_skip(text, "-");
	uint64_t value;
	if (!pm_text_scan_u64(text, pm_text_skip(text, "0x") ? 16 : 10, &value))
		return false;
	*out = (int64_t)(is_negative ? -value : value);
	return true;
}

/** The kernel knows a register by one name, whatever part of it is meant: %eax and %al are %ax. */
static bool put_x86_register(const char **text, struct pm_buffer *out)
{
	static const char *const names[][5] = {
		{ "ax", "rax", "eax", "al" },  { "bx", "rbx", "ebx", "bl" },
		{ "cx", "rcx", "ecx", "cl" },  { "dx", "rdx", "edx", "dl" },
		{ "si", "rsi", "esi", "sil" }, { "di", "rdi", "edi", "dil" },
		{ "bp", "rbp", "ebp", "bpl" }, { "sp", "rsp", "esp", "spl" },
	};
	if (!pm_text_skip(text, "%"))
		return false;
	uint64_t number;
	if (**text == 'r' && isdigit((unsigned char)(*text)[1]) && pm_text_skip(text, "r") &&
	    pm_text_scan_u64(text, 10, &number) && number >= 8 && number < 16) {
		*text += **text && strchr("dwb", **text);
		pm_buffer_printf(out, "%%r%" PRIu64, number);
		return true;
	}
	for (size_t i = 0; i < PM_COUNTOF(names); i++) {
		for (size_t width = 4; width--;) {
			if (pm_text_skip(text, names[i][width])) {
				pm_buffer_printf(out, "%%%s", names[i][0]);
				return true;
			}
		}
	}
	return false;
}

static bool put_arm64_register(const char **text, struct pm_buffer *out)
{
	uint64_t number;
	if (pm_text_skip(text, "sp"))
		pm_buffer_text(out, "%sp");
	else if ((pm_text_skip(text, "x") || pm_text_skip(text, "w")) &&
		 pm_text_scan_u64(text, 10, &number) && number <= 30)
		pm_buffer_printf(out, "%%x%" PRIu64, number);
	else
		return false;
	return true;
}

static bool put_constant(const char **text, struct pm_buffer *out)
{
	int64_t value;
	if (!scan_number(text, &value))
		return false;
	pm_buffer_printf(out, "\\%" PRId64, value);
	return true;
}

/** %eax, $5, (%rax) or -20(%rbp). */
static bool put_x86_operand(const char **text, struct pm_buffer *out)
{
	if (**text == '%')
		return put_x86_register(text, out);
	if (pm_text_skip(text, "$"))
		return put_constant(text, out);
	int64_t offset = 0;
	if (**text != '(' && !scan_number(text, &offset))
		return false;
	pm_buffer_printf(out, "%+" PRId64 "(", offset);
	bool is_valid =
		pm_text_skip(text, "(") && put_x86_register(text, out) && pm_text_skip(text, ")");
	pm_buffer_char(out, ')');
	return is_valid;
}

/** x0, 5, [x0] or [sp, 16]. */
static bool put_arm64_operand(const char **text, struct pm_buffer *out)
{
	if (!pm_text_skip(text, "["))
		return isalpha((unsigned char)**text) ? put_arm64_register(text, out) :
							put_constant(text, out);
	PM_SCOPED(pm_buffer) base = { 0 };
	int64_t offset = 0;
	if (!put_arm64_register(text, &base))
		return false;
	if (pm_text_skip(text, ", ")) {
		pm_text_skip(text, "#");
		if (!scan_number(text, &offset))
			return false;
	}
	pm_buffer_printf(out, "%+" PRId64 "(%s)", offset, pm_buffer_string(&base));
	return pm_text_skip(text, "]");
}

/** SIZE@OPERAND, where a negative size is a signed value, and "f" after it a float's bits. */
static bool put_argument(const char *text, enum pm_architecture architecture, struct pm_buffer *out)
{
	int64_t size = 0;
	if (!scan_number(&text, &size) || size < -8 || size > 8)
		return false;
	char sign = size < 0 ? 's' : 'u';
	if (pm_text_skip(&text, "f"))
		sign = 'x';
	int bits = 8 * abs((int)size);
	if (!pm_text_skip(&text, "@") || !bits || (bits & (bits - 1)))
		return false;
	bool is_valid = false;
	if (architecture == PM_ARCH_X86_64 || architecture == PM_ARCH_I386)
		is_valid = put_x86_operand(&text, out);
	else if (architecture == PM_ARCH_AARCH64)
		is_valid = put_arm64_operand(&text, out);
	pm_buffer_printf(out, ":%c%d", sign, bits);
	return is_valid && (!*text || *text == ' ');
}

unsigned pm_sdt_put_arguments(const struct pm_sdt_site *site, struct pm_buffer *out)
{
	unsigned left_out = 0;
	const char *next = site->arguments + strspn(site->arguments, " ");
	for (unsigned number = 1; *next; number++) {
		size_t start = out->size;
		pm_buffer_printf(out, " arg%u=", number);
		if (!put_argument(next, site->architecture, out)) {
			out->size = start;
			left_out++;
		}
		for (bool in_brackets = false; *next && (in_brackets || *next != ' '); next++)
			in_brackets = *next == '[' || (in_brackets && *next != ']');
		next += strspn(next, " ");
	}
	return left_out;
}
