/*
 * The text of `perf script -F ip,brstack --show-mmap-events`, as llvm-profgen and BOLT take it:
 *
 *   PERF_RECORD_MMAP2 7/7: [0x555555555000(0x1000) @ 0x1000 fe:01 12 0]: r-xp /bin/app
 *   [PID] IP 0xFROM/0xTO/P/-/-/0 0xFROM/0xTO/M/-/-/0 ...
 *
 * With call stacks, the frames come first, each on an indented line. In llvm-profgen's aggregated
 * form, a line with a count and no indentation comes before each sample. Without any mapping,
 * addresses are taken to be those of link time.
 */
#ifndef PM_FORMAT_BRANCH_SCRIPT_H
#define PM_FORMAT_BRANCH_SCRIPT_H

#include "base/build_id.h"
#include "format/script_text.h"

struct pm_script_mapping {
	uint64_t pid;
	uint64_t start_vaddr;
	uint64_t end_vaddr;
	uint64_t offset;
	const char *path;
	struct pm_build_id build_id;
	bool is_kernel;
};

struct pm_script_branch {
	uint64_t from_vaddr;
	uint64_t to_vaddr;
	bool is_mispredicted;
	bool is_wrong_path; /* the processor ran it speculatively, and threw the result away */
};

struct pm_script_branch_sample {
	uint64_t pid; /* 0 when the line has none, and so is `ip` */
	uint64_t ip;
	uint64_t count; /* how many equal samples the line stands for; not 0 */
	PM_VECTOR(struct pm_script_branch) branches;
};

/** What the functions get is valid during the call. Only mappings of code are passed on. */
struct pm_branch_script_visitor {
	void *context;
	struct pm_error *(*mapping)(void *context, const struct pm_script_mapping *mapping);
	struct pm_error *(*sample)(void *context, const struct pm_script_branch_sample *sample);
};

enum pm_script_evidence pm_branch_script_evidence(const struct pm_input *input);
/** Lines that it cannot read are counted as damage in @notes. */
struct pm_error *pm_branch_script_read(struct pm_input *input, struct pm_notes *notes,
				       const struct pm_branch_script_visitor *visitor);

#endif
