/* What C cannot say. */
#include <sys/syscall.h>

#define FUNCTION(name) .section .text.name, "ax"; .align 4; .weak name; .type name, #function; name:
#define END(name) .size name, . - name
#define LINUX 0x10
#define FLUSH_WINDOWS 3

/* The kernel leaves argc above one window's save area. */
FUNCTION(_start)
	mov	%g0, %fp
	add	%sp, 64, %o0
	call	__start
	 sub	%sp, 32, %sp
END(_start)

/* The carry flag tells of an error, whose number is then in %o0. */
FUNCTION(syscall)
	mov	%o0, %g1
	mov	%o1, %o0
	mov	%o2, %o1
	mov	%o3, %o2
	mov	%o4, %o3
	mov	%o5, %o4
	ld	[%sp + 92], %o5
	ta	LINUX
	bcc	1f
	 sethi	%hi(errno), %g1
	st	%o0, [%g1 + %lo(errno)]
	mov	-1, %o0
1:	retl
	 nop
END(syscall)

FUNCTION(__sigreturn)
	mov	SYS_rt_sigreturn, %g1
	ta	LINUX
END(__sigreturn)

FUNCTION(setjmp)
	st	%sp, [%o0]
	st	%o7, [%o0 + 4]
	retl
	 mov	0, %o0
END(setjmp)

/* With every older window on the stack, restore loads the one that setjmp's caller left at its %sp. */
FUNCTION(longjmp)
	save	%sp, -96, %sp
	ta	FLUSH_WINDOWS
	cmp	%g0, %i1
	subx	%g0, -1, %g1
	ld	[%i0 + 4], %i7
	ld	[%i0], %fp
	ret
	 restore %i1, %g1, %o0
END(longjmp)

FUNCTION(classify)
	retl
	 nop
END(classify)

FUNCTION(declassify)
	retl
	 nop
END(declassify)

	.section .note.GNU-stack, ""
