/* x86-64 frames that only hand-written code has. Each calls the next, and the last a callback. */
	.text
	.globl unusual_rules
	.type unusual_rules, @function
unusual_rules: /* the CFA is in a callee-saved register, while the stack pointer wanders */
	.cfi_startproc
	push %rbx
	.cfi_adjust_cfa_offset 8
	.cfi_offset rbx, -16
	mov %rsp, %rbx
	.cfi_def_cfa_register rbx
	sub $48, %rsp
	call return_address_in_register
	mov %rbx, %rsp
	.cfi_def_cfa_register rsp
	pop %rbx
	.cfi_adjust_cfa_offset -8
	.cfi_restore rbx
	ret
	.cfi_endproc
	.size unusual_rules, . - unusual_rules

	.type return_address_in_register, @function
return_address_in_register:
	.cfi_startproc
	pop %rax
	.cfi_remember_state
	.cfi_def_cfa_offset 0
	.cfi_register rip, rax
	push %r12
	.cfi_def_cfa_offset 8
	.cfi_offset r12, -8
	mov %rax, %r12
	.cfi_register rip, r12
	push $0
	.cfi_def_cfa_offset 16
	call disguised_register
	mov %r12, %rax
	.cfi_register rip, rax
	mov 8(%rsp), %r12
	.cfi_same_value r12
	mov %rax, 8(%rsp)
	pop %rax
	.cfi_restore_state
	ret
	.cfi_endproc
	.size return_address_in_register, . - return_address_in_register

	.type disguised_register, @function
disguised_register: /* the CFA is stored in the frame, and the caller's %rbx is kept inverted */
	.cfi_startproc
	lea 8(%rsp), %rax
	push %rax
	/* def_cfa_expression: breg7 0; deref */
	.cfi_escape 0x0f, 3, 0x77, 0, 0x06
	not %rbx
	/* val_expression rbx: breg3 0; not */
	.cfi_escape 0x16, 3, 3, 0x73, 0, 0x20
	call *%rdi
	not %rbx
	.cfi_restore rbx
	pop %rcx
	.cfi_def_cfa rsp, 8
	ret
	.cfi_endproc
	.size disguised_register, . - disguised_register

	.section .note.GNU-stack, "", @progbits
