/* Written by keyhole vault gen. SPDX-License-Identifier: MIT */
/* Each function that bears the key is one basic block. */
#if !defined(__x86_64__)
#error "this vault was generated for x86-64"
#endif
#define PAGE 4096
#define NAME(name) vault_xtea_##name
#define SYMBOL(name) .globl name; .hidden name; name:
#define FUNCTION(name) .type name, @function; SYMBOL(name)
#define END(name) .size name, . - name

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

	.section .text.vault_xtea, "ax", @progbits
	.balign PAGE
SYMBOL(NAME(code))
	.balign 16
FUNCTION(NAME(encrypt_block))
	mov (%rdi), %r8d
	mov 4(%rdi), %r9d
	bswap %r8d
	bswap %r9d
	mov $0, %edi
.Lslot0 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot1 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot2 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot3 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot4 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot5 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot6 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot7 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot8 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot9 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot10 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot11 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot12 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot13 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot14 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot15 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot16 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot17 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot18 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot19 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot20 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot21 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot22 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot23 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot24 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot25 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot26 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot27 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot28 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot29 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot30 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot31 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot32 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot33 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot34 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot35 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot36 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot37 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot38 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot39 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot40 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot41 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot42 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot43 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot44 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot45 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot46 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot47 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot48 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot49 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot50 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot51 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot52 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot53 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot54 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot55 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot56 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot57 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot58 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot59 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot60 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot61 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	mov $0, %edi
.Lslot62 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	add %eax, %r8d
	mov $0, %edi
.Lslot63 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	add %eax, %r9d
	bswap %r8d
	bswap %r9d
	shl $32, %r9
	or %r9, %r8
	mov %r8, (%rsi)
	xor %eax, %eax
	xor %edx, %edx
	xor %edi, %edi
	xor %r8d, %r8d
	xor %r9d, %r9d
	ret
END(NAME(encrypt_block))
	.balign 16
FUNCTION(NAME(decrypt_block))
	mov (%rdi), %r8d
	mov 4(%rdi), %r9d
	bswap %r8d
	bswap %r9d
	mov $0, %edi
.Lslot64 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot65 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot66 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot67 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot68 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot69 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot70 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot71 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot72 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot73 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot74 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot75 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot76 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot77 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot78 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot79 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot80 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot81 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot82 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot83 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot84 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot85 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot86 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot87 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot88 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot89 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot90 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot91 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot92 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot93 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot94 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot95 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot96 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot97 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot98 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot99 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot100 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot101 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot102 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot103 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot104 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot105 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot106 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot107 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot108 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot109 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot110 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot111 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot112 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot113 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot114 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot115 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot116 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot117 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot118 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot119 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot120 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot121 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot122 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot123 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot124 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot125 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	mov $0, %edi
.Lslot126 = . - 4
	rol $0, %edi
	mov %r8d, %eax
	mov %r8d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r8d, %eax
	xor %edi, %eax
	sub %eax, %r9d
	mov $0, %edi
.Lslot127 = . - 4
	rol $0, %edi
	mov %r9d, %eax
	mov %r9d, %edx
	shl $4, %eax
	shr $5, %edx
	xor %edx, %eax
	add %r9d, %eax
	xor %edi, %eax
	sub %eax, %r8d
	bswap %r8d
	bswap %r9d
	shl $32, %r9
	or %r9, %r8
	mov %r8, (%rsi)
	xor %eax, %eax
	xor %edx, %edx
	xor %edi, %edi
	xor %r8d, %r8d
	xor %r9d, %r9d
	ret
END(NAME(decrypt_block))
	int3
	.balign PAGE, 0
.Lend:

/* The key map: see struct key_map. */
	.section .note.keyhole.vault, "a", @note
	.balign 4
	.long 8, 1048, 0x7661756c
	.asciz "keyhole"
SYMBOL(NAME(map))
	.long 1, 1, 0
	.long NAME(code) - . + 12, .Lend - NAME(code), 128
	.long .Lslot0 - NAME(code)
	.short 0, 4
	.long .Lslot1 - NAME(code)
	.short 4, 4
	.long .Lslot2 - NAME(code)
	.short 8, 4
	.long .Lslot3 - NAME(code)
	.short 12, 4
	.long .Lslot4 - NAME(code)
	.short 16, 4
	.long .Lslot5 - NAME(code)
	.short 20, 4
	.long .Lslot6 - NAME(code)
	.short 24, 4
	.long .Lslot7 - NAME(code)
	.short 28, 4
	.long .Lslot8 - NAME(code)
	.short 32, 4
	.long .Lslot9 - NAME(code)
	.short 36, 4
	.long .Lslot10 - NAME(code)
	.short 40, 4
	.long .Lslot11 - NAME(code)
	.short 44, 4
	.long .Lslot12 - NAME(code)
	.short 48, 4
	.long .Lslot13 - NAME(code)
	.short 52, 4
	.long .Lslot14 - NAME(code)
	.short 56, 4
	.long .Lslot15 - NAME(code)
	.short 60, 4
	.long .Lslot16 - NAME(code)
	.short 64, 4
	.long .Lslot17 - NAME(code)
	.short 68, 4
	.long .Lslot18 - NAME(code)
	.short 72, 4
	.long .Lslot19 - NAME(code)
	.short 76, 4
	.long .Lslot20 - NAME(code)
	.short 80, 4
	.long .Lslot21 - NAME(code)
	.short 84, 4
	.long .Lslot22 - NAME(code)
	.short 88, 4
	.long .Lslot23 - NAME(code)
	.short 92, 4
	.long .Lslot24 - NAME(code)
	.short 96, 4
	.long .Lslot25 - NAME(code)
	.short 100, 4
	.long .Lslot26 - NAME(code)
	.short 104, 4
	.long .Lslot27 - NAME(code)
	.short 108, 4
	.long .Lslot28 - NAME(code)
	.short 112, 4
	.long .Lslot29 - NAME(code)
	.short 116, 4
	.long .Lslot30 - NAME(code)
	.short 120, 4
	.long .Lslot31 - NAME(code)
	.short 124, 4
	.long .Lslot32 - NAME(code)
	.short 128, 4
	.long .Lslot33 - NAME(code)
	.short 132, 4
	.long .Lslot34 - NAME(code)
	.short 136, 4
	.long .Lslot35 - NAME(code)
	.short 140, 4
	.long .Lslot36 - NAME(code)
	.short 144, 4
	.long .Lslot37 - NAME(code)
	.short 148, 4
	.long .Lslot38 - NAME(code)
	.short 152, 4
	.long .Lslot39 - NAME(code)
	.short 156, 4
	.long .Lslot40 - NAME(code)
	.short 160, 4
	.long .Lslot41 - NAME(code)
	.short 164, 4
	.long .Lslot42 - NAME(code)
	.short 168, 4
	.long .Lslot43 - NAME(code)
	.short 172, 4
	.long .Lslot44 - NAME(code)
	.short 176, 4
	.long .Lslot45 - NAME(code)
	.short 180, 4
	.long .Lslot46 - NAME(code)
	.short 184, 4
	.long .Lslot47 - NAME(code)
	.short 188, 4
	.long .Lslot48 - NAME(code)
	.short 192, 4
	.long .Lslot49 - NAME(code)
	.short 196, 4
	.long .Lslot50 - NAME(code)
	.short 200, 4
	.long .Lslot51 - NAME(code)
	.short 204, 4
	.long .Lslot52 - NAME(code)
	.short 208, 4
	.long .Lslot53 - NAME(code)
	.short 212, 4
	.long .Lslot54 - NAME(code)
	.short 216, 4
	.long .Lslot55 - NAME(code)
	.short 220, 4
	.long .Lslot56 - NAME(code)
	.short 224, 4
	.long .Lslot57 - NAME(code)
	.short 228, 4
	.long .Lslot58 - NAME(code)
	.short 232, 4
	.long .Lslot59 - NAME(code)
	.short 236, 4
	.long .Lslot60 - NAME(code)
	.short 240, 4
	.long .Lslot61 - NAME(code)
	.short 244, 4
	.long .Lslot62 - NAME(code)
	.short 248, 4
	.long .Lslot63 - NAME(code)
	.short 252, 4
	.long .Lslot64 - NAME(code)
	.short 252, 4
	.long .Lslot65 - NAME(code)
	.short 248, 4
	.long .Lslot66 - NAME(code)
	.short 244, 4
	.long .Lslot67 - NAME(code)
	.short 240, 4
	.long .Lslot68 - NAME(code)
	.short 236, 4
	.long .Lslot69 - NAME(code)
	.short 232, 4
	.long .Lslot70 - NAME(code)
	.short 228, 4
	.long .Lslot71 - NAME(code)
	.short 224, 4
	.long .Lslot72 - NAME(code)
	.short 220, 4
	.long .Lslot73 - NAME(code)
	.short 216, 4
	.long .Lslot74 - NAME(code)
	.short 212, 4
	.long .Lslot75 - NAME(code)
	.short 208, 4
	.long .Lslot76 - NAME(code)
	.short 204, 4
	.long .Lslot77 - NAME(code)
	.short 200, 4
	.long .Lslot78 - NAME(code)
	.short 196, 4
	.long .Lslot79 - NAME(code)
	.short 192, 4
	.long .Lslot80 - NAME(code)
	.short 188, 4
	.long .Lslot81 - NAME(code)
	.short 184, 4
	.long .Lslot82 - NAME(code)
	.short 180, 4
	.long .Lslot83 - NAME(code)
	.short 176, 4
	.long .Lslot84 - NAME(code)
	.short 172, 4
	.long .Lslot85 - NAME(code)
	.short 168, 4
	.long .Lslot86 - NAME(code)
	.short 164, 4
	.long .Lslot87 - NAME(code)
	.short 160, 4
	.long .Lslot88 - NAME(code)
	.short 156, 4
	.long .Lslot89 - NAME(code)
	.short 152, 4
	.long .Lslot90 - NAME(code)
	.short 148, 4
	.long .Lslot91 - NAME(code)
	.short 144, 4
	.long .Lslot92 - NAME(code)
	.short 140, 4
	.long .Lslot93 - NAME(code)
	.short 136, 4
	.long .Lslot94 - NAME(code)
	.short 132, 4
	.long .Lslot95 - NAME(code)
	.short 128, 4
	.long .Lslot96 - NAME(code)
	.short 124, 4
	.long .Lslot97 - NAME(code)
	.short 120, 4
	.long .Lslot98 - NAME(code)
	.short 116, 4
	.long .Lslot99 - NAME(code)
	.short 112, 4
	.long .Lslot100 - NAME(code)
	.short 108, 4
	.long .Lslot101 - NAME(code)
	.short 104, 4
	.long .Lslot102 - NAME(code)
	.short 100, 4
	.long .Lslot103 - NAME(code)
	.short 96, 4
	.long .Lslot104 - NAME(code)
	.short 92, 4
	.long .Lslot105 - NAME(code)
	.short 88, 4
	.long .Lslot106 - NAME(code)
	.short 84, 4
	.long .Lslot107 - NAME(code)
	.short 80, 4
	.long .Lslot108 - NAME(code)
	.short 76, 4
	.long .Lslot109 - NAME(code)
	.short 72, 4
	.long .Lslot110 - NAME(code)
	.short 68, 4
	.long .Lslot111 - NAME(code)
	.short 64, 4
	.long .Lslot112 - NAME(code)
	.short 60, 4
	.long .Lslot113 - NAME(code)
	.short 56, 4
	.long .Lslot114 - NAME(code)
	.short 52, 4
	.long .Lslot115 - NAME(code)
	.short 48, 4
	.long .Lslot116 - NAME(code)
	.short 44, 4
	.long .Lslot117 - NAME(code)
	.short 40, 4
	.long .Lslot118 - NAME(code)
	.short 36, 4
	.long .Lslot119 - NAME(code)
	.short 32, 4
	.long .Lslot120 - NAME(code)
	.short 28, 4
	.long .Lslot121 - NAME(code)
	.short 24, 4
	.long .Lslot122 - NAME(code)
	.short 20, 4
	.long .Lslot123 - NAME(code)
	.short 16, 4
	.long .Lslot124 - NAME(code)
	.short 12, 4
	.long .Lslot125 - NAME(code)
	.short 8, 4
	.long .Lslot126 - NAME(code)
	.short 4, 4
	.long .Lslot127 - NAME(code)
	.short 0, 4
	.section .note.GNU-stack, "", @progbits
