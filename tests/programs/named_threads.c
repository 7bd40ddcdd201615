/* Takes page faults in threads whose names look like other things in `perf script` text. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/mman.h>

enum { PAGES = 1500, PAGE_BYTES = 4096 };

__attribute__((noinline)) static void touch(void)
{
	size_t size = (size_t)PAGES * PAGE_BYTES;
	volatile char *bytes =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise((void *)bytes, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += PAGE_BYTES)
		bytes[at] = 1;
}

static void *work(void *name)
{
	pthread_setname_np(pthread_self(), name);
	touch();
	return NULL;
}

int main(void)
{
	char *names[] = { "# worker 2", "dead" };
	for (int i = 0; i < 2; i++) {
		pthread_t thread;
		pthread_create(&thread, NULL, work, names[i]);
		pthread_join(thread, NULL);
	}
	return 0;
}
