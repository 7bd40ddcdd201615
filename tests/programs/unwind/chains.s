/* Never run: tests make up samples of it. A label marks each address that they use. */
	.macro function name
	.type \name, @function
\name:	.cfi_startproc
	.endm
	.macro with_record name
	function \name
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register rbp
	.endm
	.macro end name
	ret
	.cfi_endproc
	.size \name, . - \name
	.endm

	.globl _start
	function _start
	.cfi_undefined rip
	call outer
after_outer:
	call realigned
after_realigned:
	end _start

	with_record outer
	call middle
after_middle:
	end outer

	with_record middle
in_middle:
	call bare
later_in_middle:
	end middle

	function bare
	end bare

	function stranger
	end stranger

	function realigned
	mov %rsp, %rbx
	.cfi_def_cfa_register rbx
	call saver
after_saver:
	end realigned

	function saver
	push %rbx
	.cfi_def_cfa_offset 16
	.cfi_offset rbx, -16
	call plain
after_plain:
	end saver

	function plain
	call bare
after_bare:
	end plain
