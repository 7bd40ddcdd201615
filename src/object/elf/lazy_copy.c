#include "object/elf/lazy_copy.h"

#include "base/file.h"
#include "base/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIECE_BYTES (64 * PM_KIB)
#define PIECES_PER_WORD 64
/* The start of an ELF file has its layout and its build id, so another build differs there. */
#define HEAD_BYTES (4 * PM_KIB)

struct pm_lazy_copy {
	uint8_t *mapped; /* only ever read by the kernel */
	char *path;	 /* in its place */
	struct stat status;
	uint8_t *bytes;
	size_t size;
	pthread_mutex_t lock;
	_Atomic uint64_t is_copied[]; /* a bit for each piece */
};

/** Through a pipe, since write() fails with EFAULT where reading would raise the signal. */
static bool transfer(const int ends[2], const uint8_t *from, uint8_t *to, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t moved = write(ends[1], from + done, size - done);
		if (moved <= 0 || read(ends[0], to + done, (size_t)moved) != moved)
			return false;
		done += (size_t)moved;
	}
	return true;
}

static bool is_unchanged(const struct pm_lazy_copy *copy, const int ends[2])
{
	uint8_t head[HEAD_BYTES];
	uint8_t last;
	size_t size = PM_MIN(sizeof(head), copy->size);
	return transfer(ends, copy->mapped, head, size) && memcmp(head, copy->bytes, size) == 0 &&
	       transfer(ends, copy->mapped + copy->size - 1, &last, 1);
}

/** The first piece from @piece on that is not copied yet, or one at or past @end. */
static size_t next_missing(struct pm_lazy_copy *copy, size_t piece, size_t end)
{
	while (piece < end) {
		uint64_t missing =
			~copy->is_copied[piece / PIECES_PER_WORD] >> piece % PIECES_PER_WORD;
		if (missing)
			return piece + (size_t)__builtin_ctzll(missing);
		piece = PM_ALIGN_UP(piece + 1, PIECES_PER_WORD);
	}
	return piece;
}

static struct pm_error *changed(void)
{
	return pm_error_new(PM_ESYSTEM,
			    "it changed while in use; try again once nothing writes to it");
}

static void mark_copied(struct pm_lazy_copy *copy, size_t piece)
{
	copy->is_copied[piece / PIECES_PER_WORD] |= UINT64_C(1) << piece % PIECES_PER_WORD;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static struct pm_error *read_pieces(struct pm_lazy_copy *copy, size_t first, size_t end)
{
	PM_AUTO_CLOSE int fd = -1;
	PM_TRY(pm_file_open_regular(copy->path, &fd, NULL));
	for (size_t piece = first; (piece = next_missing(copy, piece, end)) < end; piece++) {
		size_t at = piece * PIECE_BYTES;
		struct stat status;
		PM_TRY(pm_file_read_exactly_at(fd, at, copy->bytes + at,
					       PM_MIN(PIECE_BYTES, copy->size - at)));
		if (fstat(fd, &status) != 0 || !is_same_file(&status, &copy->status))
			return changed();
		mark_copied(copy, piece);
	}
	return NULL;
}

static struct pm_error *copy_pieces(struct pm_lazy_copy *copy, size_t first, size_t end)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
		return pm_error_system(errno, "cannot make a pipe");
	PM_AUTO_CLOSE PM_UNUSED int read_end = ends[0];
	PM_AUTO_CLOSE PM_UNUSED int write_end = ends[1];
	for (size_t piece = first; (piece = next_missing(copy, piece, end)) < end; piece++) {
		size_t at = piece * PIECE_BYTES;
		size_t size = PM_MIN(PIECE_BYTES, copy->size - at);
		if (!transfer(ends, copy->mapped + at, copy->bytes + at, size) ||
		    !is_unchanged(copy, ends))
			return changed();
		madvise(copy->mapped + at, size, MADV_DONTNEED); /* or it would count twice */
		mark_copied(copy, piece);
	}
	return NULL;
}

struct pm_error *pm_lazy_copy_fetch(struct pm_lazy_copy *copy, size_t file_off, size_t size)
{
	size_t end = size ? PM_ALIGN_UP(file_off + size, PIECE_BYTES) / PIECE_BYTES : 0;
	size_t first = next_missing(copy, file_off / PIECE_BYTES, end);
	return first < end ? PM_LOCKED(&copy->lock,
				       (copy->path ? read_pieces : copy_pieces)(copy, first, end)) :
			     NULL;
}

PM_DEFINE_AUTO(pm_lazy_copy, pm_lazy_copy_free)

static struct pm_error *allocate(size_t size, uint8_t *bytes, struct pm_lazy_copy **out)
{
	size_t words = size / PIECE_BYTES / PIECES_PER_WORD + 1;
	PM_TRY_ALLOC(*out = calloc(1, sizeof(**out) + words * sizeof(*(*out)->is_copied)));
	pthread_mutex_init(&(*out)->lock, NULL);
	(*out)->bytes = bytes;
	(*out)->size = size;
	return NULL;
}

struct pm_error *pm_lazy_copy_new(int fd, size_t size, uint8_t *bytes, struct pm_lazy_copy **out)
{
	PM_AUTO(pm_lazy_copy) copy = NULL;
	PM_TRY(allocate(size, bytes, &copy));
	uint8_t *mapped = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (mapped == MAP_FAILED)
		return pm_error_system(errno, "cannot map it");
	copy->mapped = mapped;
	PM_TRY(pm_lazy_copy_fetch(copy, 0, 1)); /* the head, by which a change is told */
	*out = PM_MOVE(copy);
	return NULL;
}

struct pm_error *pm_lazy_copy_by_path(int fd, const char *path, size_t size, uint8_t *bytes,
				      struct pm_lazy_copy **out)
{
	PM_AUTO(pm_lazy_copy) copy = NULL;
	PM_TRY(allocate(size, bytes, &copy));
	struct stat named;
	*out = NULL;
	if (fstat(fd, &copy->status) != 0 || stat(path, &named) != 0 ||
	    !is_same_file(&named, &copy->status))
		return NULL;
	PM_TRY_ALLOC(copy->path = strdup(path));
	PM_TRY(pm_lazy_copy_fetch(copy, 0, 1));
	*out = PM_MOVE(copy);
	return NULL;
}

void pm_lazy_copy_free(struct pm_lazy_copy *copy)
{
	if (!copy)
		return;
	if (copy->mapped)
		munmap(copy->mapped, copy->size);
	pthread_mutex_destroy(&copy->lock);
	free(copy->path);
	free(copy);
}
