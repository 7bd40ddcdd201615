/* A loop of 30 instructions, half of them in each of two functions, for x86-64 without a C library.
 */
__asm__(".text\n"
	".globl _start\n"
	".type _start, @function\n"
	"_start: mov $20000, %ebx\n"
	"1: call other\n"
	".rept 12; nop; .endr\n"
	"dec %ebx\n"
	"jnz 1b\n"
	"mov $60, %eax; xor %edi, %edi; syscall\n"
	".size _start, . - _start\n"
	".type other, @function\n"
	"other: .rept 14; nop; .endr\n"
	"ret\n"
	".size other, . - other\n");
