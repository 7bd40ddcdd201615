/* A loop in which one bit of a trace stands for 2,000 branches. */
__asm__(".globl _start\n"
	"_start:	mov $3, %ecx\n"
	"again:\n"
	"	.rept 2000\n"
	"	jmp 1f\n"
	"	nop\n"
	"1:\n"
	"	.endr\n"
	"	dec %ecx\n"
	"	jnz again\n"
	"	mov $60, %eax\n"
	"	xor %edi, %edi\n"
	"	syscall\n");
