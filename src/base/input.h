/*
 * Something the user named as input: a file, a directory, a pipe or standard input. Its first
 * bytes can be looked at, to tell its kind, without losing them. One thread uses it at a time.
 */
#ifndef PM_BASE_INPUT_H
#define PM_BASE_INPUT_H

#include "base/utf16.h"

#define PM_INPUT_HEAD_BYTES (16 * PM_KIB)

/** An input's first bytes as text: UTF-8 with LF line ends, no byte order mark, and then a NUL. */
struct pm_text_head {
	size_t size;
	char text[PM_INPUT_HEAD_BYTES * 3 / 2 + 1];
};

/** Files that came with an input, such as the other members of its archive. */
struct pm_companions {
	/** *out_fd is -1 when there is no file of that name. */
	struct pm_error *(*open)(struct pm_companions *self, const char *base_name, int *out_fd);
	void (*free)(struct pm_companions *self);
};

/** Makes the bytes of an input that no descriptor has, such as decompressed ones. */
struct pm_input_source {
	/** Short only at the end. */
	struct pm_error *(*read)(struct pm_input_source *self, void *bytes, size_t size,
				 size_t *out_size);
	void (*free)(struct pm_input_source *self);
};

struct pm_input {
	char *name;			/* the path, or "standard input"; for messages */
	int fd;				/* -1 while there is a source */
	struct pm_input_source *source; /* owned; may be NULL */
	bool is_seekable;		/* a regular file: pm_file_read_at() works on `fd` */
	bool is_directory;		/* with companions: the `data` of a folder in an archive */
	int64_t written_at_ns; /* of the file, or of what it was unpacked from; 0 if unknown */
	uint64_t size;	       /* when seekable */
	uint64_t position;     /* of the next pm_input_read() */
	struct pm_companions *companions; /* owned; may be NULL */
	bool borrows_companions;
	size_t head_size;
	uint8_t head[PM_INPUT_HEAD_BYTES + 1]; /* the first bytes, then a NUL */
	struct pm_text_head text_head;
};

/** "-" is standard input. */
struct pm_error *pm_input_open(const char *path, struct pm_input **out);
/** Takes over @fd, even on failure. A regular file is read from its start. */
struct pm_error *pm_input_adopt(int fd, const char *name, struct pm_input **out);
/** Takes over @source, even on failure. The input streams, as a pipe does. */
struct pm_error *pm_input_from_source(struct pm_input_source *source, const char *name,
				      struct pm_input **out);
/** Opens a seekable input or a folder once more, from its start. @input must outlive *@out. */
struct pm_error *pm_input_reopen(const struct pm_input *input, struct pm_input **out);
/** Opens a file of the folder or the archive that @input is. *@out_fd is -1 if there is none. */
struct pm_error *pm_input_open_beside(const struct pm_input *input, const char *name, int *out_fd);
/** Moves all that @input holds to *@out. @input is then only good for its name and for closing. */
struct pm_error *pm_input_move(struct pm_input *input, struct pm_input **out);
void pm_input_close(struct pm_input *input);
PM_DEFINE_AUTO(pm_input, pm_input_close)

/** Opens @utf16 if a byte order mark says that @input is UTF-16. *@out_size is the mark's, or 0. */
struct pm_error *pm_input_byte_order_mark(const struct pm_input *input, struct pm_utf16 *utf16,
					  size_t *out_size);

/** Reads on, starting with the head. Short only at the end. */
struct pm_error *pm_input_read(struct pm_input *input, void *bytes, size_t size, size_t *out_size);
/** Appends all that is left to @out, or fails past @limit_bytes. */
struct pm_error *pm_input_read_rest(struct pm_input *input, uint64_t limit_bytes,
				    struct pm_buffer *out);
/** Copies a pipe that was not read yet to a scratch file, for formats that need to seek. */
struct pm_error *pm_input_make_seekable(struct pm_input *input);
/** The same for a pipe of which some was read. @consumed is all of that. */
struct pm_error *pm_input_rewind(struct pm_input *input, const struct pm_buffer *consumed);

#endif
