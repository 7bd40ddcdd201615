/* A piece of mapped code as a recording describes it, before any file is opened. */
#ifndef PM_OBJECT_MODULE_MODULE_H
#define PM_OBJECT_MODULE_MODULE_H

#include "base/architecture.h"
#include "base/build_id.h"

/* The kind says what an `offset` into the module counts from. Digests store these numbers. */
enum pm_module_kind {
	PM_MODULE_FILE = 0,	     /* the start of the file */
	PM_MODULE_VDSO = 1,	     /* the start of the image */
	PM_MODULE_KERNEL = 2,	     /* the symbol that ends the path: [kernel.kallsyms]_text */
	PM_MODULE_KERNEL_MODULE = 3, /* where the kernel loaded it */
	PM_MODULE_KERNEL_CODE = 4,   /* its start; a BPF program or trampoline, named by `path` */
	PM_MODULE_ANONYMOUS = 5,     /* zero: no file is behind it, so offsets are addresses */
	PM_MODULE_UNMAPPED = 6,	     /* zero: stands for addresses that lie in no mapping */
	PM_MODULE_MARKER = 7,	     /* nothing: a frame that is a remark, such as [truncated] */
};

struct pm_companions;
struct pm_elf_file;
struct pm_module;

/** How well a file's code agrees with the addresses that a recording has in a module. */
enum pm_fit {
	PM_FIT_UNKNOWN, /* there are too few of them to tell */
	PM_FIT_GOOD,
	PM_FIT_POOR, /* too poor to accept a file that matches only by name */
	PM_FIT_WRONG,
};

/** See machine/fit.h. One thread uses it at a time. */
struct pm_fit_test {
	struct pm_error *(*run)(struct pm_fit_test *test, const struct pm_module *module,
				const struct pm_elf_file *file, enum pm_fit *out);
};

/** What a recording says of the machine that wrote it. Strings are "" when it does not say. */
struct pm_origin {
	enum pm_architecture architecture;
	const char *hostname;
	const char *os_release;
	const char *directory; /* of a directory recording, which may hold kcore_dir/ */
	int64_t written_at_s;  /* the recording file's modification time; 0 for a pipe */
	int64_t written_at_ns;
	int64_t created_at_ns; /* when the recorder made the file; 0 for a copy, or if unknown */
	bool is_by_perfmill;   /* whose recorder stores every build id that it can get */
	bool lists_build_ids;  /* it has a table of them, if only for the files with samples */
	/* simpleperf's own symbol tables: its feature sections "file" and "file2" */
	const uint8_t *simpleperf_files;
	size_t simpleperf_files_size;
	unsigned simpleperf_files_version;	/* 1 or 2; 0 without them */
	struct pm_fit_test *fit_test;		/* NULL where the recording cannot be read twice */
	const struct pm_companions *companions; /* of its input, or NULL */
};

struct pm_module {
	const char *path;	     /* as recorded, " (deleted)" included */
	struct pm_build_id build_id; /* or a fingerprint */
	enum pm_module_kind kind;
	bool is_guest;
	/* The file at `path` is known not to be the one that ran: look up by build id only. */
	bool is_path_stale;

	/*
	 * The run-time address of offset 0, and the offsets that were mapped for execution. Over
	 * several mappings these are the lowest base and the widest range. A kernel whose address
	 * was hidden has base 0, so that its offsets are addresses.
	 */
	uint64_t base_vaddr;
	uint64_t start_offset;
	uint64_t end_offset;

	/* The rest is known while its recording is open, and zero in a stored profile. */
	const struct pm_origin *origin;
	uint32_t index;	      /* dense, in order of first mapping */
	uint32_t machine_pid; /* the hypervisor, for a guest */
	int32_t pid;	      /* the first process that mapped it */
	uint32_t device_major;
	uint32_t device_minor;
	uint64_t inode;
	uint64_t inode_generation;
	/* For a container's file: the id that perf listed, maybe of the host's file at that path.
	 */
	struct pm_build_id doubted_id;
	bool is_pinned; /* the recording states its id or a stale path: see machine/pins.h */
};

static inline bool pm_module_is_kernel(const struct pm_module *module)
{
	return module->kind == PM_MODULE_KERNEL || module->kind == PM_MODULE_KERNEL_MODULE ||
	       module->kind == PM_MODULE_KERNEL_CODE;
}

#endif
