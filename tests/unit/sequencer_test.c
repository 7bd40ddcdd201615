/*
 * What consumers see of a recording, on one thread and on several. cmocka's assertions work on the
 * main thread only, so the consumers return errors.
 */
#include "pipeline/pipeline.h"
#include "recording.h"

#include <stdio.h>

#define SAMPLES 45000 /* for several batches */
#define PROCESSES 3
#define SLOTS 4
#define SLOT_BYTES 0x10000
#define CPUS 3
#define RECORDS_PER_ROUND 500
#define NEVER UINT64_MAX

#define CHECK(condition) \
	PM_TRY((condition) ? NULL : pm_error_new(PM_ECORRUPT, "not so: %s", #condition))

struct expected {
	uint32_t pid;
	unsigned file; /* the number in the path that is mapped at its address; 0 for none */
	size_t depth;
};

/** A recording whose samples are tagged with their place in time order, and a run over it. */
struct scene {
	struct pm_packer recording;
	struct expected *samples;
	uint64_t mmaps;

	uint64_t first_failing_tag;
	uint64_t next_tag; /* of ordered_sample() */
	uint64_t next_batch_tag;
	uint64_t last_time_ns;
	uint64_t records;
	uint64_t batches;
	bool has_finished;
};

struct tags {
	const struct scene *scene;
	PM_VECTOR(uint64_t) list;
};

static void scene_fini(struct scene *scene)
{
	pm_packer_fini(&scene->recording);
	free(scene->samples);
}

/** The last CPU's buffer is stored first, so a sample often lies before the mapping it needs. */
static void end_round(struct scene *scene, struct pm_packer *cpus)
{
	for (size_t cpu = CPUS; cpu-- > 0;) {
		pm_buffer_bytes(&scene->recording.bytes, cpus[cpu].bytes.data,
				cpus[cpu].bytes.size);
		pm_packer_fini(&cpus[cpu]);
		cpus[cpu] = (struct pm_packer){ 0 };
	}
	recording_round(&scene->recording);
}

static void scene_init(struct scene *scene, uint64_t seed, size_t max_depth)
{
	*scene = (struct scene){ .samples = calloc(SAMPLES, sizeof(struct expected)),
				 .first_failing_tag = NEVER };
	assert_non_null(scene->samples);
	unsigned mapped[PROCESSES][SLOTS] = { 0 };
	struct pm_packer cpus[CPUS] = { 0 };
	recording_begin(&scene->recording);
	for (uint64_t time_ns = 1, tag = 0; tag < SAMPLES; time_ns++) {
		struct pm_packer *cpu = &cpus[test_random(&seed) % CPUS];
		uint32_t pid = 1 + test_random(&seed) % PROCESSES;
		uint64_t slot = test_random(&seed) % SLOTS;
		uint64_t vaddr = (1 + slot) * SLOT_BYTES;
		unsigned *file = &mapped[pid - 1][slot];
		if (test_random(&seed) % 50) {
			size_t depth = 1 + test_random(&seed) % max_depth;
			scene->samples[tag] = (struct expected){ pid, *file, depth };
			recording_sample(cpu, pid, time_ns, vaddr, tag++, depth);
		} else {
			char path[32];
			*file = 1 + test_random(&seed) % 20;
			snprintf(path, sizeof(path), "/absent/%u", *file);
			recording_mmap(cpu, pid, time_ns, vaddr, SLOT_BYTES, path);
			scene->mmaps++;
		}
		if (time_ns % RECORDS_PER_ROUND == 0 || tag == SAMPLES)
			end_round(scene, cpus);
	}
}

static struct pm_error *check_stack(const struct scene *scene, const struct pm_item *item)
{
	const struct expected *expected = &scene->samples[item->sample->data_vaddr];
	const struct pm_stack *stack;
	PM_TRY(pm_item_recorded_stack(item, &stack));
	CHECK(item->view->pid == (int32_t)expected->pid);
	CHECK(stack->depth == expected->depth);
	const struct pm_frame *root = &stack->frames[stack->depth - 1];
	CHECK(root->vaddr == item->sample->ip + stack->depth - 1);
	CHECK(expected->file ==
	      (root->module ? strtoul(strrchr(root->module->path, '/') + 1, NULL, 10) : 0));
	return NULL;
}

static struct pm_error *tags_init(void *context, void *state)
{
	((struct tags *)state)->scene = context;
	return NULL;
}

static void tags_fini(void *state)
{
	PM_VECTOR_FINI(&((struct tags *)state)->list);
}

/** Leaves every third stack for the ordered stage to build. */
static struct pm_error *take_sample(void *state, const struct pm_item *item)
{
	struct tags *tags = state;
	uint64_t tag = item->sample->data_vaddr;
	if (tag >= tags->scene->first_failing_tag)
		return pm_error_new(PM_ELIMIT, "%ju", (uintmax_t)tag);
	PM_TRY(PM_VECTOR_PUSH(&tags->list, tag));
	return tag % 3 ? check_stack(tags->scene, item) : NULL;
}

static struct pm_error *take_in_order(void *context, const struct pm_item *item)
{
	struct scene *scene = context;
	if (!item->view)
		return NULL;
	CHECK(item->record->time_ns == ++scene->last_time_ns);
	scene->records += !item->sample;
	if (!item->sample)
		return NULL;
	CHECK(item->sample->data_vaddr == scene->next_tag++);
	return check_stack(scene, item);
}

static struct pm_error *take_batch(void *context, void *state)
{
	struct scene *scene = context;
	struct tags *tags = state;
	PM_VECTOR_EACH(tag, &tags->list)
		CHECK(*tag == scene->next_batch_tag++);
	tags->list.count = 0;
	scene->batches++;
	return NULL;
}

static struct pm_error *finish(void *context, const struct pm_recording *recording PM_UNUSED)
{
	((struct scene *)context)->has_finished = true;
	return NULL;
}

static struct pm_consumer consumer_of(struct scene *scene)
{
	return (struct pm_consumer){ .context = scene,
				     .state_size = sizeof(struct tags),
				     .state_init = tags_init,
				     .sample = take_sample,
				     .state_fini = tags_fini,
				     .finish = finish };
}

static struct pm_error *run(const struct scene *scene, const struct pm_consumer *consumer,
			    unsigned jobs, struct pm_notes *notes)
{
	PM_AUTO(pm_input) input = recording_open(&scene->recording);
	const struct pm_pipeline_options options = { .jobs = jobs,
						     .stack_data = PM_STACK_DATA_IGNORE,
						     .has_raw_chains = true,
						     .notes = notes };
	return pm_pipeline_run(input, &options, consumer, 1);
}

static void batches_come_in_order_with_the_mappings_of_their_time(void **state PM_UNUSED)
{
	for (unsigned jobs = 1; jobs <= 4; jobs++) {
		PM_SCOPED(scene) scene;
		scene_init(&scene, jobs, 3);
		struct pm_consumer consumer = consumer_of(&scene);
		consumer.ordered_batch = take_batch;
		assert_ok(run(&scene, &consumer, jobs, NULL));
		assert_int_equal(scene.next_batch_tag, SAMPLES);
		assert_true(scene.batches > 3 && scene.has_finished);
	}
}

/** The deep stacks of a batch outgrow what a worker saves for the ordered stage. */
static void items_come_in_order_and_each_stack_is_built_once(void **state PM_UNUSED)
{
	static const struct {
		unsigned jobs;
		size_t max_depth;
	} cases[] = { { 1, 127 }, { 2, 3 }, { 4, 127 } };
	for (size_t i = 0; i < PM_COUNTOF(cases); i++) {
		PM_SCOPED(scene) scene;
		scene_init(&scene, i, cases[i].max_depth);
		struct pm_consumer consumer = consumer_of(&scene);
		consumer.ordered_sample = consumer.ordered_record = take_in_order;
		consumer.ordered_batch = take_batch;
		PM_AUTO(pm_notes) notes = NULL;
		assert_ok(pm_notes_new(&notes));
		assert_ok(run(&scene, &consumer, cases[i].jobs, notes));
		assert_int_equal(scene.next_tag, SAMPLES);
		assert_int_equal(scene.next_batch_tag, SAMPLES);
		assert_int_equal(scene.records, scene.mmaps);

		/* A chain at the kernel's limit of 127 is counted each time that it is built. */
		size_t at_limit = 0;
		for (size_t tag = 0; tag < SAMPLES; tag++)
			at_limit += scene.samples[tag].depth == 127;
		char warning[64];
		snprintf(warning, sizeof(warning), "cut %zu call chains", at_limit);
		PM_SCOPED(pm_buffer) text = { 0 };
		pm_notes_render(notes, PM_NOTE_WARNING, "", false, &text);
		assert_int_equal(strstr(pm_buffer_string(&text), warning) != NULL, at_limit != 0);
	}
}

static void the_earliest_error_wins_and_no_later_batch_is_delivered(void **state PM_UNUSED)
{
	for (unsigned jobs = 1; jobs <= 4; jobs++) {
		PM_SCOPED(scene) scene;
		scene_init(&scene, jobs, 3);
		scene.first_failing_tag = 16000;
		struct pm_consumer consumer = consumer_of(&scene);
		consumer.ordered_batch = jobs % 2 ? take_batch : NULL;
		PM_AUTO(pm_error) error = run(&scene, &consumer, jobs, NULL);
		assert_string_equal(pm_error_message(error), "16000");
		assert_between(scene.next_batch_tag, jobs % 2, 16000);
		assert_false(scene.has_finished);
	}
}

static struct pm_error *fail_second_batch(void *context, void *state PM_UNUSED)
{
	return ++((struct scene *)context)->batches == 2 ? pm_error_new(PM_ELIMIT, "full") : NULL;
}

static void an_error_of_the_ordered_stage_ends_the_run(void **state PM_UNUSED)
{
	PM_SCOPED(scene) scene;
	scene_init(&scene, 1, 3);
	struct pm_consumer consumer = consumer_of(&scene);
	consumer.ordered_batch = fail_second_batch;
	assert_fails(run(&scene, &consumer, 4, NULL), PM_ELIMIT);
	assert_int_equal(scene.batches, 2);
	assert_false(scene.has_finished);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(batches_come_in_order_with_the_mappings_of_their_time),
		cmocka_unit_test(items_come_in_order_and_each_stack_is_built_once),
		cmocka_unit_test(the_earliest_error_wins_and_no_later_batch_is_delivered),
		cmocka_unit_test(an_error_of_the_ordered_stage_ends_the_run),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
