#include "test.h"

#include "object/elf/lazy_copy.h"

#include <sys/mman.h>
#include <unistd.h>

#define SIZE (9 * PM_MIB + 5)

struct scene {
	int fd;
	uint8_t *original;
	uint8_t *bytes;
	struct pm_lazy_copy *copy;
};

static void scene_init(struct scene *scene)
{
	uint64_t seed = 1;
	scene->fd = memfd_create("file", 0);
	scene->original = malloc(SIZE);
	scene->bytes = calloc(1, SIZE);
	for (size_t i = 0; i < SIZE; i++)
		scene->original[i] = (uint8_t)test_random(&seed);
	assert_int_equal(write(scene->fd, scene->original, SIZE), SIZE);
	assert_ok(pm_lazy_copy_new(scene->fd, SIZE, scene->bytes, &scene->copy));
}

static void scene_fini(struct scene *scene)
{
	pm_lazy_copy_free(scene->copy);
	free(scene->original);
	free(scene->bytes);
	close(scene->fd);
}

static void assert_fetches(struct scene *scene, size_t at, size_t size)
{
	assert_ok(pm_lazy_copy_fetch(scene->copy, at, size));
	assert_true(memcmp(scene->bytes + at, scene->original + at, size) == 0);
}

static void every_range_arrives(void **state PM_UNUSED)
{
	PM_SCOPED(scene) scene = { 0 };
	scene_init(&scene);
	uint64_t seed = 2;
	for (int i = 0; i < 60; i++) {
		size_t at = test_random(&seed) % SIZE;
		size_t size = test_random(&seed) % (200 * PM_KIB);
		assert_fetches(&scene, at, PM_MIN(size, SIZE - at));
	}
	assert_fetches(&scene, 0, SIZE);
}

static void a_file_that_shrank_keeps_what_was_fetched_and_refuses_the_rest(void **state PM_UNUSED)
{
	PM_SCOPED(scene) scene = { 0 };
	scene_init(&scene);
	assert_fetches(&scene, 5 * PM_MIB, 100);
	assert_int_equal(ftruncate(scene.fd, 2 * PM_MIB), 0);
	assert_fetches(&scene, 5 * PM_MIB, 100);
	assert_fails(pm_lazy_copy_fetch(scene.copy, 3 * PM_MIB, 1), PM_ESYSTEM);
	assert_fails(pm_lazy_copy_fetch(scene.copy, PM_MIB, 1), PM_ESYSTEM);
}

static void a_file_that_was_written_anew_is_refused(void **state PM_UNUSED)
{
	PM_SCOPED(scene) scene = { 0 };
	scene_init(&scene);
	assert_int_equal(pwrite(scene.fd, "another build id", 16, 800), 16);
	assert_fails(pm_lazy_copy_fetch(scene.copy, PM_MIB, 1), PM_ESYSTEM);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_range_arrives),
		cmocka_unit_test(a_file_that_shrank_keeps_what_was_fetched_and_refuses_the_rest),
		cmocka_unit_test(a_file_that_was_written_anew_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
