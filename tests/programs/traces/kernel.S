/* Stands in for a kernel: it is never run, but a trace can go through it. */
	.text
	.macro function name
	.globl \name
	.type \name, @function
\name:
	.endm

	function _text
	function enter_call
	swapgs
	call serve
	sysretq
	.size enter_call, . - enter_call

	function enter_interrupt
	call serve
	iretq
	.size enter_interrupt, . - enter_interrupt

	function serve
	.globl patched
patched:
	.byte 0x66, 0x90 /* a static key: this becomes a jump over the next instruction */
	inc %eax
	ret
	.size serve, . - serve

	function run_guest
	vmresume
	.globl guest_exited
guest_exited:
	jmp run_guest
	.size run_guest, . - run_guest
