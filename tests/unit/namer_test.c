/* The namer, asked about the code of this very program, and the cache of what is made of frames. */
#include "base/text.h"
#include "resolve/frame_cache.h"
#include "resolve/namer.h"
#include "test.h"

#include <link.h>

#define MANGLED "_ZN5shape4areaEi"

struct fixture {
	struct pm_notes *notes;
	struct pm_binaries *binaries;
	struct pm_origin origin;
	struct pm_module program;
};

static volatile uint32_t line_of_call;

__attribute__((noinline)) static uintptr_t return_address(uint32_t line)
{
	line_of_call = line;
	return (uintptr_t)__builtin_return_address(0);
}

__attribute__((always_inline)) static inline void inlined(volatile uintptr_t *out)
{
	*out = return_address(__LINE__);
}

void area(volatile uintptr_t *out) __asm__(MANGLED);
__attribute__((noinline)) void area(volatile uintptr_t *out)
{
	inlined(out);
}

/** Turns the address in *@context into its offset in the first object, which is the program. */
static int to_file_offset(struct dl_phdr_info *info, size_t size PM_UNUSED, void *context)
{
	uint64_t *address = context;
	uint64_t elf_addr = *address - info->dlpi_addr;
	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		uint64_t distance = elf_addr - info->dlpi_phdr[i].p_vaddr;
		if (info->dlpi_phdr[i].p_type == PT_LOAD && distance < info->dlpi_phdr[i].p_filesz)
			*address = info->dlpi_phdr[i].p_offset + distance;
	}
	return 1;
}

/** The call that inlined() makes within area(). */
static struct pm_frame frame_of_call(const struct fixture *fixture)
{
	uintptr_t vaddr;
	area(&vaddr);
	struct pm_frame frame = { vaddr, vaddr - 1, &fixture->program, .is_return_address = true };
	dl_iterate_phdr(to_file_offset, &frame.offset);
	return frame;
}

static void each_style_spells_the_symbol_its_way(void **state)
{
	const struct fixture *fixture = *state;
	const struct pm_frame frame = frame_of_call(fixture);
	static const char *const expected[] = { [PM_NAMING_PROFILE] = "shape::area(int)",
						[PM_NAMING_PERF] = "shape::area",
						[PM_NAMING_PERF_MANGLED] = MANGLED };
	for (unsigned style = 0; style < PM_COUNTOF(expected); style++) {
		PM_SCOPED(pm_namer) namer = { fixture->binaries, style };
		struct pm_inline_stack stack;
		assert_ok(pm_namer_name(&namer, &frame, PM_DETAIL_NONE, &stack));
		assert_int_equal(stack.depth, 1);
		assert_int_equal(stack.distance, frame.vaddr - 1 - (uintptr_t)area);
		assert_string_equal(stack.frames->system_name, MANGLED);
		assert_string_equal(stack.frames->file, "");
		assert_string_equal(stack.frames->name, expected[style]);
	}
}

static void details_give_the_line_or_the_inlined_functions(void **state)
{
	const struct fixture *fixture = *state;
	const struct pm_frame frame = frame_of_call(fixture);
	PM_SCOPED(pm_namer) namer = { fixture->binaries, PM_NAMING_PERF };
	struct pm_inline_stack stack;
	assert_ok(pm_namer_name(&namer, &frame, PM_DETAIL_LINE, &stack));
	assert_int_equal(stack.depth, 1);
	assert_string_equal(stack.frames->name, "shape::area");
	assert_string_equal(pm_text_base_name(stack.frames->file), "namer_test.c");
	assert_int_equal(stack.frames->line, line_of_call);

	assert_ok(pm_namer_name(&namer, &frame, PM_DETAIL_INLINES, &stack));
	assert_int_equal(stack.depth, 2);
	assert_string_equal(stack.frames[0].name, "inlined");
	assert_int_equal(stack.frames[0].line, line_of_call);
	assert_string_equal(stack.frames[1].name, "shape::area");
	assert_int_equal(stack.frames[1].line, line_of_call + 6);
}

static void an_unknown_address_is_one_frame_without_a_name(void **state)
{
	const struct fixture *fixture = *state;
	const struct pm_frame frames[] = { { .vaddr = 0x1000 },
					   { .offset = 1, .module = &fixture->program } };
	PM_SCOPED(pm_namer) namer = { fixture->binaries };
	for (size_t i = 0; i < PM_COUNTOF(frames); i++) {
		struct pm_inline_stack stack;
		assert_ok(pm_namer_name(&namer, &frames[i], PM_DETAIL_INLINES, &stack));
		assert_int_equal(stack.depth, 1);
		assert_null(stack.frames->name);
		assert_string_equal(stack.frames->file, "");
	}
}

static void jit_code_keeps_its_name_and_has_the_line_of_the_call(void **state PM_UNUSED)
{
	struct pm_jit_line lines[] = { { 0, 7, "app.js" }, { 0x10, 8, "app.js" } };
	const struct pm_jit_details details = { lines, PM_COUNTOF(lines) };
	const struct pm_named_code code = { MANGLED, NULL, 0x5000, &details };
	PM_SCOPED(pm_namer) namer = { 0 };
	for (unsigned is_return = 0; is_return < 2; is_return++) {
		const struct pm_frame frame = { 0x5010, .code = &code,
						.is_return_address = is_return };
		struct pm_inline_stack stack;
		assert_ok(pm_namer_name(&namer, &frame, PM_DETAIL_NONE, &stack));
		assert_string_equal(stack.frames->name, MANGLED);
		assert_string_equal(stack.frames->file, "app.js");
		assert_int_equal(stack.frames->line, 8 - is_return);
		assert_int_equal(stack.distance, 0x10 - is_return);
	}
}

/** Whether @key had an entry. If not, it gets one of @size times @byte. */
static bool was_cached(struct pm_frame_cache *cache, struct pm_frame_key key, uint8_t byte,
		       size_t size)
{
	struct pm_frame_slot *slot;
	bool is_found = pm_frame_cache_find(cache, &key, &slot);
	if (!is_found) {
		pm_buffer_fill(pm_frame_cache_start(cache), byte, size);
		assert_ok(pm_frame_cache_add(cache, key, slot));
	}
	const uint8_t *entry = pm_frame_cache_entry(cache, slot);
	assert_int_equal(slot->size, size);
	assert_true(entry[0] == byte && entry[size - 1] == byte);
	return is_found;
}

static void the_cache_tells_apart_what_may_be_named_apart(void **state PM_UNUSED)
{
	static struct pm_frame_cache cache;
	const struct pm_module file = { .kind = PM_MODULE_FILE };
	const struct pm_module anonymous = { .kind = PM_MODULE_ANONYMOUS };
	struct pm_frame frame = { 0 };
	assert_false(was_cached(&cache, pm_frame_key(&frame, 0, 0), 'a', 1));
	assert_true(was_cached(&cache, pm_frame_key(&frame, 0, 0), 'a', 1));
	assert_false(was_cached(&cache, pm_frame_key(&frame, 0, 1), 'b', 2));
	frame.is_return_address = true;
	assert_false(was_cached(&cache, pm_frame_key(&frame, 0, 0), 'c', 3));
	frame.module = &file;
	assert_false(was_cached(&cache, pm_frame_key(&frame, 1, 0), 'd', 4));
	assert_true(was_cached(&cache, pm_frame_key(&frame, 2, 0), 'd', 4));
	frame.module = &anonymous;
	assert_false(was_cached(&cache, pm_frame_key(&frame, 1, 0), 'e', 5));
	assert_false(was_cached(&cache, pm_frame_key(&frame, 2, 0), 'f', 6));
	pm_frame_cache_fini(&cache);
}

static void a_full_cache_starts_again(void **state PM_UNUSED)
{
	static struct pm_frame_cache cache;
	for (uint8_t i = 0; i < 40; i++) {
		const struct pm_frame frame = { .vaddr = i };
		assert_false(was_cached(&cache, pm_frame_key(&frame, 0, 0), i, PM_MIB));
		assert_between(cache.entries.size, PM_MIB, PM_FRAME_CACHE_BYTES + PM_MIB);
	}
	assert_true(was_cached(&cache, pm_frame_key(&(struct pm_frame){ 39 }, 0, 0), 39, PM_MIB));
	assert_false(was_cached(&cache, pm_frame_key(&(struct pm_frame){ 0 }, 0, 0), 0, PM_MIB));
	pm_frame_cache_fini(&cache);
}

static int set_up(void **state)
{
	static struct fixture fixture;
	static const char *path;
	static const struct pm_search_options options = { &path, 1, .is_offline = true };
	path = realpath("/proc/self/exe", NULL);
	fixture.origin = (struct pm_origin){ .hostname = "", .os_release = "", .directory = "" };
	fixture.program = (struct pm_module){ .path = path, .origin = &fixture.origin };
	assert_ok(pm_notes_new(&fixture.notes));
	assert_ok(pm_binaries_new(&options, fixture.notes, &fixture.binaries));
	*state = &fixture;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;
	pm_binaries_free(fixture->binaries);
	pm_notes_free(fixture->notes);
	free((char *)fixture->program.path);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_style_spells_the_symbol_its_way),
		cmocka_unit_test(details_give_the_line_or_the_inlined_functions),
		cmocka_unit_test(an_unknown_address_is_one_frame_without_a_name),
		cmocka_unit_test(jit_code_keeps_its_name_and_has_the_line_of_the_call),
		cmocka_unit_test(the_cache_tells_apart_what_may_be_named_apart),
		cmocka_unit_test(a_full_cache_starts_again),
	};
	return cmocka_run_group_tests(tests, set_up, tear_down);
}
