#include "inspect/register_names.h"

#include <stdio.h>

/** Bits from `first_bit` on: `count` numbered registers, or else the words of `names`. */
struct run {
	enum pm_architecture architecture;
	uint8_t first_bit;
	uint8_t count;
	uint8_t first_number;
	const char *names;
};

#define X86_VECTOR_BIT 32

static const struct run runs[] = {
	{ PM_ARCH_X86_64, 0, 0, 0, "AX BX CX DX SI DI BP SP IP FLAGS CS SS DS ES FS GS" },
	{ PM_ARCH_X86_64, 16, 8, 8, "R" },
	{ PM_ARCH_AARCH64, 0, 30, 0, "x" },
	{ PM_ARCH_AARCH64, 30, 0, 0, "lr sp pc" },
	{ PM_ARCH_AARCH64, 46, 0, 0, "vg" },
	{ PM_ARCH_ARM, 0, 11, 0, "r" },
	{ PM_ARCH_ARM, 11, 0, 0, "fp ip sp lr pc" },
	{ PM_ARCH_RISCV, 0, 0, 0, "pc ra sp gp tp t0 t1 t2 s0 s1" },
	{ PM_ARCH_RISCV, 10, 8, 0, "a" },
	{ PM_ARCH_RISCV, 18, 10, 2, "s" },
	{ PM_ARCH_RISCV, 28, 4, 3, "t" },
	{ PM_ARCH_POWERPC, 0, 32, 0, "r" },
	{ PM_ARCH_POWERPC, 32, 0, 0,
	  "nip msr orig_r3 ctr link xer ccr softe trap dar dsisr sier mmcra" },
	{ PM_ARCH_POWERPC, 45, 0, 0,
	  "mmcr0 mmcr1 mmcr2 mmcr3 sier2 sier3 pmc1 pmc2 pmc3 pmc4 pmc5 pmc6 sdar siar" },
	{ PM_ARCH_S390, 0, 16, 0, "R" },
	{ PM_ARCH_S390, 16, 16, 0, "FP" },
	{ PM_ARCH_S390, 32, 0, 0, "MASK PC" },
};

static void name_from_run(const struct run *run, unsigned index, struct pm_register_name *name)
{
	if (index < run->count)
		snprintf(name->text, sizeof(name->text), "%s%u", run->names,
			 run->first_number + index);
	const char *word = run->count ? NULL : run->names;
	for (; word && index; index--) {
		word = strchr(word, ' ');
		word = word ? word + 1 : NULL;
	}
	if (word)
		snprintf(name->text, sizeof(name->text), "%.*s", (int)strcspn(word, " "), word);
}

struct pm_register_name pm_register_name(enum pm_architecture architecture, unsigned bit)
{
	struct pm_register_name name = { "unknown" };
	if (architecture == PM_ARCH_I386)
		architecture = PM_ARCH_X86_64;
	/* Each vector register takes two words. */
	if (architecture == PM_ARCH_X86_64 && bit >= X86_VECTOR_BIT)
		snprintf(name.text, sizeof(name.text), "XMM%u", (bit - X86_VECTOR_BIT) / 2);
	for (const struct run *run = runs; run < runs + PM_COUNTOF(runs); run++) {
		if (run->architecture == architecture && bit >= run->first_bit)
			name_from_run(run, bit - run->first_bit, &name);
	}
	return name;
}
