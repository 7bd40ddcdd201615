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

	/* A system call that sleeps, in a thread that is traced alone. */
	function enter_sleep
	call schedule
	call serve
	sysretq
	.size enter_sleep, . - enter_sleep

	function schedule
	call stop_tracing
	call finish_switch
	ret
	.size schedule, . - schedule

	function stop_tracing
	wrmsr
	.globl has_stopped
has_stopped:
	ret
	.size stop_tracing, . - stop_tracing

	.p2align 6
	function finish_switch
	wrmsr
	.globl has_started
has_started:
	nop
	ret
	.size finish_switch, . - finish_switch
