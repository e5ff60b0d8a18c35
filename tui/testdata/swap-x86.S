/* swap KEYFILE: cswap on a key of two bytes. It is in assembly, so that the golden frames hold for any compiler. */
	.intel_syntax noprefix
	.text
	.globl	_start
	.type	_start, @function
_start:
	mov	rdi, [rsp + 16]
	lea	rsp, [rip + stack]
	xor	esi, esi
	mov	eax, 2			/* open */
	syscall
	mov	edi, eax
	lea	rsi, [rip + key]
	mov	edx, 2
	xor	eax, eax		/* read */
	syscall
	movzx	r12d, word ptr [rip + key]
	mov	ebx, 16
1:	mov	edi, r12d
	and	edi, 1
	call	swap
	shr	r12d, 1
	dec	ebx
	jnz	1b
	mov	edi, 1
	lea	rsi, [rip + greeting]
	mov	edx, 12
	mov	eax, 1			/* write */
	syscall
	xor	edi, edi
	mov	eax, 231		/* exit_group */
	syscall
	.size	_start, . - _start

	.type	swap, @function
swap:
	neg	rdi
	mov	rax, [rip + a]
	xor	rax, [rip + b]
	and	rax, rdi
	xor	[rip + a], rax
	xor	[rip + b], rax
	ret
	.size	swap, . - swap

	.data
	.balign	16
	.type	a, @object
a:	.quad	0x1111111111111111, 0
	.size	a, 16
	.type	b, @object
b:	.quad	0x3333333333333333, 0
	.size	b, 16
	.type	key, @object
key:	.zero	16
	.size	key, 16
	.zero	32
stack:
greeting:
	.ascii	"\033]0;owned\007\r\n"
	.balign	4096			/* or the page would end with debugging data, which has paths */
	.section .note.GNU-stack, "", @progbits
