#include "collect/sdt/notes.h"

#include "base/cursor.h"
#include "base/text.h"

#include <ctype.h>
#include <gelf.h>
#include <inttypes.h>

#define NOTE_TYPE_STAPSDT 3

struct file {
	Elf *elf;
	GElf_Ehdr header;
	uint64_t
		base_elf_addr; /* of .stapsdt.base, which tells how far prelinking moved the file */
	pm_sdt_visitor *visit;
	void *context;
};

static Elf_Scn *find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;
	if (elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *its_name = gelf_getshdr(section, header) ?
					       elf_strptr(elf, names, header->sh_name) :
					       NULL;
		if (its_name && pm_text_equal(its_name, name))
			return section;
	}
	return NULL;
}

/** 0 for an address that the file has no bytes for. */
static uint64_t file_offset(const struct file *file, uint64_t elf_addr)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && elf_addr - segment.p_vaddr < segment.p_filesz)
			return elf_addr - segment.p_vaddr + segment.p_offset;
	}
	return 0;
}

static struct pm_error *read_note(const struct file *file, const void *bytes, size_t size)
{
	bool is_big_endian = file->header.e_ident[EI_DATA] == ELFDATA2MSB;
	struct pm_cursor note = pm_cursor_over(bytes, size, is_big_endian != PM_HOST_IS_BIG_ENDIAN);
	uint64_t addresses[3]; /* of the probe, of the base when it was linked, of the semaphore */
	for (size_t i = 0; i < PM_COUNTOF(addresses); i++)
		addresses[i] = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? pm_cursor_u64(&note) :
									      pm_cursor_u32(&note);
	uint64_t shift =
		file->base_elf_addr && addresses[1] ? file->base_elf_addr - addresses[1] : 0;
	struct pm_sdt_site site = {
		.architecture = pm_architecture_from_elf(file->header.e_machine),
		.file_off = file_offset(file, addresses[0] + shift),
		.semaphore_file_off = addresses[2] ? file_offset(file, addresses[2] + shift) : 0,
	};
	site.provider = pm_cursor_string(&note);
	site.name = pm_cursor_string(&note);
	site.arguments = pm_cursor_string(&note);
	return note.overrun || !site.file_off ? NULL : file->visit(file->context, &site);
}

static struct pm_error *read_notes(struct file *file)
{
	GElf_Shdr header;
	if (!gelf_getehdr(file->elf, &file->header))
		return NULL;
	if (find_section(file->elf, ".stapsdt.base", &header))
		file->base_elf_addr = header.sh_addr;
	Elf_Scn *section = find_section(file->elf, ".note.stapsdt", &header);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Nhdr note;
	size_t name_at;
	size_t body_at;
	for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &name_at, &body_at));) {
		if (note.n_type == NOTE_TYPE_STAPSDT)
			PM_TRY(read_note(file, (const char *)data->d_buf + body_at, note.n_descsz));
	}
	return NULL;
}

struct pm_error *pm_sdt_notes_read(int fd, pm_sdt_visitor *visit, void *context)
{
	elf_version(EV_CURRENT);
	struct file file = { elf_begin(fd, ELF_C_READ, NULL), .visit = visit, .context = context };
	struct pm_error *error = file.elf ? read_notes(&file) : NULL;
	elf_end(file.elf);
	return error;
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
