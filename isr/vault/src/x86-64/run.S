/* int run(int (*work)(void *), void *argument, void *stack): see vault_base.h.
 * The deepest work needs 2 KiB, and 6 KiB once it is vectorised. */
#define CLEARED_STACK 16384

	.text
FUNCTION(NAME(run))
	push	%rbp
	mov	%rsp, %rbp
	test	%rdx, %rdx
	cmovnz	%rdx, %rsp
	mov	%rdi, %rax
	mov	%rsi, %rdi
	call	*%rax
	mov	%eax, %edx
#ifdef __AVX__
	vzeroall
#else
	.irp	n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	pxor	%xmm\n, %xmm\n
	.endr
#endif
#ifdef __AVX512F__
	.irp	n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
	vpxord	%zmm\n, %zmm\n, %zmm\n
	.endr
	.irp	n, 0, 1, 2, 3, 4, 5, 6, 7
	kxorw	%k\n, %k\n, %k\n
	.endr
#endif
	.irp	r, eax, esi, r8d, r9d, r10d, r11d
	xor	%\r, %\r
	.endr
	sub	$CLEARED_STACK, %rsp
	mov	%rsp, %rdi
	mov	$CLEARED_STACK / 8, %ecx
	rep stosq
	mov	%edx, %eax
	leave
	ret
END(NAME(run))
