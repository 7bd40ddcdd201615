/*
 * Zydis is loaded by hand, not linked. So a program that cannot see it still starts, one that has
 * its own keeps it, and a recording without branches does not pay for it.
 */
#include "record/agent/decoder.h"

#include <Zydis/Zydis.h>
#include <dlfcn.h>

#pragma weak dlmopen

/* Those that arch/ calls. */
#define EACH_FUNCTION(X)                  \
	X(ZydisDecoderInit);              \
	X(ZydisDecoderDecodeInstruction); \
	X(ZydisDecoderDecodeOperands);    \
	X(ZydisRegisterGetClass);         \
	X(ZydisRegisterGetId);            \
	X(ZydisRegisterGetLargestEnclosing)

/* A hidden function of the same name, which jumps through a pointer. */
#define DEFINE_JUMP(name)                                                                         \
	__attribute__((used)) static void *name##_address;                                        \
	__asm__(".pushsection .text\n.globl " #name "\n.hidden " #name "\n" #name ": jmp *" #name \
		"_address(%rip)\n.popsection\n")
#define FIND(name) is_whole = is_whole && (name##_address = dlsym(library, #name))

EACH_FUNCTION(DEFINE_JUMP);

static bool is_whole;

static void *open_library(const char *name)
{
	/* Deep binding keeps it from a sanitizer's memcpy(). Sanitizers refuse that in dlopen(). */
	return dlmopen ? dlmopen(LM_ID_BASE, name, RTLD_NOW | RTLD_DEEPBIND) :
			 dlopen(name, RTLD_NOW);
}

bool pm_decoder_load(void)
{
	void *library = open_library(PM_ZYDIS_SONAME);
	/* musl's loader does not look where glibc's libraries are. */
	if (!library)
		library = open_library(PM_ZYDIS_FOLDER "/" PM_ZYDIS_SONAME);
	is_whole = library != NULL;
	EACH_FUNCTION(FIND);
	if (!is_whole)
		dlerror(); /* the program must not find our error there */
	return is_whole;
}

bool pm_decoder_is_loaded(void)
{
	return is_whole;
}
