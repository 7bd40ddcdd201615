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

bool pm_decoder_load(void)
{
	static bool is_whole;
	if (is_whole)
		return true;
	/* Deep binding keeps it from a sanitizer's memcpy(). Sanitizers refuse that in dlopen(). */
	void *library = dlmopen ? dlmopen(LM_ID_BASE, PM_ZYDIS_SONAME, RTLD_NOW | RTLD_DEEPBIND) :
				  dlopen(PM_ZYDIS_SONAME, RTLD_NOW);
	is_whole = library != NULL;
	EACH_FUNCTION(FIND);
	if (!is_whole)
		dlerror(); /* the program must not find our error there */
	return is_whole;
}
