#include "object/demangle.h"

#include "base/text.h"

#ifdef PM_HAVE_LIBIBERTY
#define HAVE_DECL_BASENAME 1
#include <demangle.h>
#include <setjmp.h>

/* The demangler takes stack in proportion to a name's length. */
#define MAX_MANGLED_BYTES 8192
/* Back-references let a short name stand for an exponentially long one. */
#define MAX_DEMANGLED_BYTES (64 * PM_KIB)

struct sink {
	struct pm_buffer *out;
	size_t limit;
	jmp_buf give_up;
};

static void append(const char *text, size_t length, void *context)
{
	struct sink *sink = context;
	pm_buffer_bytes(sink->out, text, length);
	if (sink->out->size > sink->limit || sink->out->failed)
		longjmp(sink->give_up, 1); /* the library has no other way to be stopped */
}

static bool run_demanglers(const char *name, enum pm_name_style style, struct sink *sink)
{
	size_t start = sink->out->size;
	/* Rust goes first, because its legacy names are valid C++ ones too. */
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append, sink))
		return true;
	sink->out->size = start;
	/* The library's own limit turns down any name over 1024 bytes, and templates pass that. */
	int options =
		DMGL_NO_RECURSE_LIMIT | (style == PM_NAMES_FULL ? DMGL_PARAMS | DMGL_ANSI : 0);
	return cplus_demangle_v3_callback(name, options, append, sink);
}

static bool put_demangled(const char *name, size_t length, enum pm_name_style style,
			  struct pm_buffer *out)
{
	char mangled[MAX_MANGLED_BYTES];
	if (length >= sizeof(mangled))
		return false;
	memcpy(mangled, name, length);
	mangled[length] = '\0';
	struct sink sink = { .out = out, .limit = out->size + MAX_DEMANGLED_BYTES };
	if (setjmp(sink.give_up))
		return false;
	return run_demanglers(mangled, style, &sink);
}
#else
static bool put_demangled(const char *name PM_UNUSED, size_t length PM_UNUSED,
			  enum pm_name_style style PM_UNUSED, struct pm_buffer *out PM_UNUSED)
{
	return false;
}
#endif

static bool looks_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/** Where "@plt" or a symbol version such as "@@GLIBC_2.34" starts, or else the end of @name. */
static const char *find_suffix(const char *name)
{
	const char *suffix = strchrnul(name, '@');
	const char *word = suffix + strspn(suffix, "@");
	bool is_version = suffix > name && word[0] >= 'A' && word[0] <= 'Z' &&
			  !word[strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.")];
	return is_version || looks_mangled(name) ? suffix : suffix + strlen(suffix);
}

/** The runtime's own C functions are named "caml_...", and a module starts with a capital. */
static bool is_ocaml(const char *name)
{
	return pm_text_starts_with(name, "caml") && name[4] >= 'A' && name[4] <= 'Z';
}

/** "__" parts a module from its member, and "$2b" is the character of that code. */
static void put_ocaml(const char *name, struct pm_buffer *out)
{
	for (const char *next = name + strlen("caml"); *next; next++) {
		uint64_t code = 0;
		if (*next == '$' && strnlen(next, 3) == 3) {
			const char digits[] = { '0', 'x', next[1], next[2], '\0' };
			code = pm_text_parse_u64(digits, &code) ? code : 0;
		}
		if (code) {
			pm_buffer_u8(out, (uint8_t)code);
			next += 2;
		} else if (pm_text_starts_with(next, "__")) {
			pm_buffer_char(out, '.');
			next++;
		} else {
			pm_buffer_char(out, *next);
		}
	}
}

bool pm_demangle_may_change(const char *name)
{
	bool may_be_java = name[0] == 'L' && strchr(name, ';');
	return looks_mangled(name) || is_ocaml(name) || may_be_java || strchr(name, '@');
}

bool pm_demangle(const char *name, enum pm_name_style style, struct pm_buffer *out)
{
	if (is_ocaml(name)) {
		put_ocaml(name, out);
		return true;
	}
	if (pm_demangle_java(name, out))
		return true;
	const char *suffix = find_suffix(name);
	bool keeps_suffix = style == PM_NAMES_BRIEF || !*suffix || pm_text_equal(suffix, "@plt");
	size_t length = (size_t)(suffix - name);
	size_t start = out->size;
	if (!looks_mangled(name) || !put_demangled(name, length, style, out)) {
		out->size = start;
		if (keeps_suffix)
			return false;
		pm_buffer_bytes(out, name, length);
	}
	if (keeps_suffix)
		pm_buffer_text(out, suffix);
	return true;
}
