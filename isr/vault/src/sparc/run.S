/* int run(int (*work)(void *), void *argument, void *unused): see vault_base.h.
 * Both figures leave room for unoptimised code. */
#define CLEARED_STACK 8192
#define CLEARED_WINDOWS 12

	.text
	.balign	4
FUNCTION(NAME(run))
	save	%sp, -96, %sp
	call	%i0
	 mov	%i1, %o0
	mov	%o0, %i0

	/* A window keeps its values after restore, for the next callee or spill to find. */
	mov	CLEARED_WINDOWS, %g1
1:	.irp	r, l0, l1, l2, l3, l4, l5, l6, l7, o0, o1, o2, o3, o4, o5, o7
	clr	%\r
	.endr
	deccc	%g1
	bne,a	1b
	 save	%sp, -96, %sp
	.rept	CLEARED_WINDOWS - 1
	restore
	.endr
	clr	%g2
	clr	%g3
	clr	%g4
	wr	%g0, %y

	/* work may also use the argument area of this frame. */
	add	%sp, 96, %l0
	set	CLEARED_STACK, %l1
	sub	%sp, %l1, %sp
	mov	%sp, %l1
2:	std	%g0, [%l1]
	std	%g0, [%l1 + 8]
	add	%l1, 16, %l1
	cmp	%l1, %l0
	bne	2b
	 nop
#ifndef _SOFT_FLOAT
	/* The compiler moves pairs of words through these. */
	.irp	n, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
	ldd	[%sp + 96], %f\n
	.endr
#endif
	ret
	 restore
END(NAME(run))
