#include "base/tar.h"

#include "base/file.h"
#include "base/interner.h"
#include "base/text.h"
#include "base/unpacker.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define MAX_MEMBERS 100000
#define MAX_NAME_BYTES (64 * PM_MIB)
#define HEADER_BYTES 512
#define CHECKSUM_AT 148
#define COPY_BYTES (256 * PM_KIB)
/* Large members get a file each, so that they are copied only once. Descriptors are few. */
#define OWN_FILE_BYTES (4 * PM_MIB)
#define MAX_OWN_FILES 256

struct member {
	const char *name;
	int own_fd; /* or -1: it lies at `offset` in the shared file */
	uint64_t offset;
	uint64_t size;
	int64_t written_at_ns;
	size_t namesake; /* the index, plus one, of an earlier member with the same base name */
};

struct pm_tar {
	struct pm_companions companions;
	const char *input_path; /* of the member that the others are companions of */
	PM_VECTOR(struct member) members;
	struct pm_arena names;
	struct pm_interner base_names;
	PM_VECTOR(size_t) last_named; /* by base name: a member's index plus one */
	int shared_fd;
	uint64_t shared_size;
	size_t own_files;
};

/** A header has its checksum in octal. That spares most inputs the loading of libarchive. */
static bool may_be_tar(const struct pm_input *input)
{
	const char *checksum = (const char *)input->head + CHECKSUM_AT;
	return input->head_size >= HEADER_BYTES && input->head[0] &&
	       strspn(checksum + strspn(checksum, " "), "01234567");
}

bool pm_tar_recognizes(const struct pm_input *input)
{
	if (!may_be_tar(input))
		return false;
	struct pm_libarchive library;
	PM_AUTO(pm_error) error = pm_libarchive_load(&library);
	struct archive *archive = error ? NULL : library.archive_read_new();
	if (!archive)
		return true; /* so that reading it tells what is wrong */
	bool is_tar = library.archive_read_support_format_tar(archive) == ARCHIVE_OK &&
		      library.archive_read_open_memory(archive, input->head, input->head_size) ==
			      ARCHIVE_OK;
	library.archive_read_free(archive);
	return is_tar;
}

/** A time by which the member was written: the end of its second, as most archives round down. */
static int64_t time_of(int64_t seconds)
{
	if (seconds <= 0 || seconds >= INT64_MAX / (int64_t)PM_NS_PER_SECOND)
		return 0;
	return seconds * (int64_t)PM_NS_PER_SECOND + (int64_t)PM_NS_PER_SECOND - 1;
}

static struct pm_error *add_member(struct pm_tar *tar, const struct pm_unpacker *unpacker,
				   struct archive_entry *entry)
{
	if (tar->members.count == MAX_MEMBERS || tar->names.total_bytes > MAX_NAME_BYTES)
		return pm_error_new(PM_ELIMIT,
				    "the tar archive has over %d files or 64 MiB of names; unpack "
				    "the recording first",
				    MAX_MEMBERS);
	const char *name = unpacker->library.archive_entry_pathname(entry);
	struct member member = { .name = pm_arena_string(&tar->names, name ? name : ""),
				 .own_fd = -1,
				 .offset = tar->shared_size,
				 .written_at_ns =
					 time_of(unpacker->library.archive_entry_mtime(entry)) };
	PM_TRY_ALLOC(member.name);
	uint32_t id;
	PM_TRY(pm_interner_add_string(&tar->base_names, pm_text_base_name(member.name), &id));
	PM_TRY(PM_VECTOR_RESIZE(&tar->last_named, pm_interner_count(&tar->base_names)));
	member.namesake = tar->last_named.items[id];
	tar->last_named.items[id] = tar->members.count + 1;
	return PM_VECTOR_PUSH(&tar->members, member);
}

static struct pm_error *store_member(struct pm_tar *tar, struct pm_unpacker *unpacker,
				     struct archive_entry *entry, uint8_t *bytes)
{
	PM_TRY(add_member(tar, unpacker, entry));
	struct member *member = &tar->members.items[tar->members.count - 1];
	bool is_large = unpacker->library.archive_entry_size(entry) >= (int64_t)OWN_FILE_BYTES;
	if (is_large && tar->own_files++ < MAX_OWN_FILES) {
		PM_TRY(pm_file_open_temporary(&member->own_fd));
		member->offset = 0;
	}
	for (size_t got = COPY_BYTES; got == COPY_BYTES; member->size += got) {
		PM_TRY(pm_unpacker_read(unpacker, bytes, COPY_BYTES, &got));
		int fd = member->own_fd < 0 ? tar->shared_fd : member->own_fd;
		PM_TRY(pm_error_wrap(pm_file_write(fd, bytes, got),
				     "scratch file in %s (set TMPDIR)",
				     pm_file_temporary_directory()));
	}
	tar->shared_size += member->own_fd < 0 ? member->size : 0;
	return NULL;
}

struct pm_error *pm_tar_read(struct pm_input *input, struct pm_notes *notes, struct pm_tar **out)
{
	PM_AUTO(pm_tar) tar = calloc(1, sizeof(*tar));
	PM_TRY_ALLOC(tar);
	tar->shared_fd = -1;
	PM_TRY(pm_file_open_temporary(&tar->shared_fd));
	PM_AUTO_FREE uint8_t *bytes = malloc(COPY_BYTES);
	PM_TRY_ALLOC(bytes);
	PM_SCOPED(pm_unpacker) unpacker = { .input = input, .notes = notes, .format = "tar" };
	PM_TRY(pm_unpacker_open(&unpacker));
	for (;;) {
		struct archive_entry *entry;
		PM_TRY(pm_unpacker_next(&unpacker, &entry));
		if (!entry)
			break;
		if (unpacker.library.archive_entry_filetype(entry) == AE_IFREG &&
		    !unpacker.library.archive_entry_hardlink(entry))
			PM_TRY(store_member(tar, &unpacker, entry, bytes));
	}
	/* The checksum of a compressed archive comes after the last member. */
	for (size_t got = 1; got;)
		PM_TRY(pm_input_read(input, bytes, COPY_BYTES, &got));
	*out = PM_MOVE(tar);
	return NULL;
}

void pm_tar_free(struct pm_tar *tar)
{
	if (!tar)
		return;
	PM_VECTOR_EACH(member, &tar->members)
		pm_file_close(&member->own_fd);
	pm_file_close(&tar->shared_fd);
	PM_VECTOR_FINI(&tar->members);
	PM_VECTOR_FINI(&tar->last_named);
	pm_interner_fini(&tar->base_names);
	pm_arena_fini(&tar->names);
	free(tar);
}

size_t pm_tar_count(const struct pm_tar *tar)
{
	return tar->members.count;
}

const char *pm_tar_name(const struct pm_tar *tar, size_t index)
{
	return tar->members.items[index].name;
}

/** NULL when there is none. */
static const struct member *find_companion(const struct pm_tar *tar, const char *name)
{
	const char *base_name = pm_text_base_name(name);
	uint32_t id;
	if (!pm_interner_find(&tar->base_names, base_name, strlen(base_name), &id))
		return NULL;
	size_t length = (size_t)(pm_text_base_name(tar->input_path) - tar->input_path);
	for (size_t next = tar->last_named.items[id]; next;) {
		const struct member *member = &tar->members.items[next - 1];
		if (strncmp(member->name, tar->input_path, length) == 0 &&
		    pm_text_equal(member->name + length, name))
			return member;
		next = member->namesake;
	}
	return base_name == name ? &tar->members.items[tar->last_named.items[id] - 1] : NULL;
}

struct member_stream {
	struct pm_input_source source;
	int fd;
	uint64_t offset;
	uint64_t end;
};

static struct pm_error *read_member(struct pm_input_source *self, void *bytes, size_t size,
				    size_t *out_size)
{
	struct member_stream *stream = (struct member_stream *)self;
	PM_TRY(pm_file_read_at(stream->fd, stream->offset, bytes,
			       PM_MIN(size, stream->end - stream->offset), out_size));
	stream->offset += *out_size;
	return NULL;
}

static void free_member_stream(struct pm_input_source *self)
{
	free(self);
}

struct pm_error *pm_tar_open_stream(const struct pm_tar *tar, size_t index, struct pm_input **out)
{
	const struct member *member = &tar->members.items[index];
	struct member_stream *stream = malloc(sizeof(*stream));
	PM_TRY_ALLOC(stream);
	*stream = (struct member_stream){
		.source = { read_member, free_member_stream },
		.fd = member->own_fd < 0 ? tar->shared_fd : member->own_fd,
		.offset = member->offset,
		.end = member->offset + member->size,
	};
	return pm_input_from_source(&stream->source, member->name, out);
}

/** A regular file that holds the member alone. */
static struct pm_error *open_file(const struct pm_tar *tar, const struct member *member,
				  int *out_fd)
{
	PM_AUTO_CLOSE int fd = -1;
	if (member->own_fd < 0) {
		PM_AUTO(pm_input) stream = NULL;
		PM_TRY(pm_tar_open_stream(tar, (size_t)(member - tar->members.items), &stream));
		PM_TRY(pm_input_make_seekable(stream));
		fd = pm_file_move(&stream->fd);
	} else {
		fd = fcntl(member->own_fd, F_DUPFD_CLOEXEC, 0);
	}
	if (fd < 0 || lseek(fd, 0, SEEK_SET) != 0)
		return pm_error_system(errno, "%s", member->name);
	*out_fd = pm_file_move(&fd);
	return NULL;
}

static struct pm_error *open_companion(struct pm_companions *self, const char *name, int *out_fd)
{
	const struct member *member = find_companion((struct pm_tar *)self, name);
	*out_fd = -1;
	return member ? open_file((struct pm_tar *)self, member, out_fd) : NULL;
}

static void free_companions(struct pm_companions *self)
{
	pm_tar_free((struct pm_tar *)self);
}

struct pm_error *pm_tar_into_input(struct pm_tar *tar, size_t index, const char *name,
				   struct pm_input **out)
{
	PM_AUTO(pm_tar) owned = tar;
	const struct member *member = &tar->members.items[index];
	int fd = -1;
	PM_TRY(open_file(tar, member, &fd));
	PM_TRY(pm_input_adopt(fd, name, out));
	tar->companions = (struct pm_companions){ open_companion, free_companions };
	tar->input_path = member->name;
	(*out)->written_at_ns = member->written_at_ns;
	(*out)->companions = &PM_MOVE(owned)->companions;
	return NULL;
}
