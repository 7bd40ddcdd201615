/* The readers of /proc, tried on the test's own process. */
#include "base/file.h"
#include "os/kernel.h"
#include "os/maps.h"
#include "os/process.h"
#include "os/task.h"
#include "test.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void a_name_that_looks_like_fields_misleads_no_reader(void **state PM_UNUSED)
{
	assert_int_equal(prctl(PR_SET_NAME, ") Z 7\nPPid:\t7"), 0);
	/* qemu-user makes up /proc/self/stat, and has a thread of its own. */
	PM_SCOPED(pm_id_list) threads = { 0 };
	assert_null(pm_kernel_threads(getpid(), &threads));
	PM_AUTO_CLOSE int fd = open("/proc/thread-self/stat", O_RDONLY | O_CLOEXEC);
	const struct pm_task_stat stat = pm_task_stat_read(fd);
	assert_int_equal(stat.state, 'R');
	assert_int_equal(stat.thread_count, threads.ids.count);
	assert_false(stat.has_not_execed);
	const struct pm_task_status status = pm_task_status_read(PM_TASK_SELF);
	assert_int_equal(status.inner_pid, getpid());
	assert_int_equal(status.parent_pid, getppid());
	assert_int_equal(status.uid, geteuid());
	assert_true(status.has_memory);
}

static void a_fork_is_found_until_it_ends(void **state PM_UNUSED)
{
	pid_t pid = fork();
	assert_true(pid >= 0);
	if (!pid) {
		pause();
		_exit(0);
	}
	struct pm_live_process process = { 0 };
	bool was_found = pm_live_process_read(pid, &process);
	kill(pid, SIGKILL);
	assert_true(was_found && process.has_not_execed);
	assert_int_equal(process.parent_pid, getpid());
	siginfo_t end;
	assert_int_equal(waitid(P_PID, (id_t)pid, &end, WEXITED | WNOWAIT), 0);
	assert_int_equal(pm_task_status_read(pid).state, 'Z');
	assert_false(pm_live_process_read(pid, &process));
	waitpid(pid, NULL, 0);
	assert_int_equal(pm_task_status_read(pid).state, 0);
	assert_false(pm_process_has_mapped(pid, "/"));
}

static void a_mapping_is_listed_with_all_its_fields(void **state PM_UNUSED)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	PM_AUTO_CLOSE int fd = memfd_create("two words", MFD_CLOEXEC);
	struct stat file;
	assert_int_equal(fstat(fd, &file), 0);
	void *start = mmap(NULL, 2 * page, PROT_READ, MAP_SHARED, fd, (off_t)page);
	PM_SCOPED(pm_maps) maps = pm_maps_read(getpid());
	struct pm_maps_entry entry = { 0 };
	while (entry.start_vaddr != (uintptr_t)start)
		assert_true(pm_maps_next(&maps, &entry));
	assert_int_equal(entry.end_vaddr - entry.start_vaddr, 2 * page);
	assert_int_equal(entry.file_off, page);
	assert_int_equal(entry.inode, file.st_ino);
	assert_int_equal(entry.protection, PROT_READ);
	assert_int_equal(entry.flags, MAP_SHARED);
	assert_string_equal(entry.path, "/memfd:two words (deleted)");
	munmap(start, 2 * page);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_that_looks_like_fields_misleads_no_reader),
		cmocka_unit_test(a_fork_is_found_until_it_ends),
		cmocka_unit_test(a_mapping_is_listed_with_all_its_fields),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
