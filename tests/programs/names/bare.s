# Symbols as hand-written assembly has them, with no debug info.
	.text
	.globl	sized, unsized, __alias, alias, alias_longer, around, within
	.weak	weak_alias_with_the_longest_name
	.type	sized, @function
sized:
	.skip	8, 0x90
label:
	.skip	8, 0x90
	.size	sized, 16
	.skip	16, 0x90	# belongs to no symbol
unsized:
	.skip	16, 0x90

	.irp	name, __alias, alias, alias_longer, local_alias_with_a_long_name, weak_alias_with_the_longest_name
	.type	\name, @function
	.size	\name, 16
\name:
	.endr
	.skip	16, 0x90

	.type	around, @function
	.type	within, @function
around:
	.skip	4, 0x90
within:
	.skip	4, 0x90
	.size	within, 4
	.skip	8, 0x90
	.size	around, 16

	.type	hidden, @function
hidden:
	.skip	16, 0x90
	.size	hidden, 16
	.section .note.GNU-stack, "", @progbits
