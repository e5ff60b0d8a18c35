/* The ways into and out of the runtime. */
#include "layout.h"
.intel_syntax noprefix
.text

.macro function name
.globl \name
.hidden \name
.type \name, @function
\name:
.endm

.macro take_seed
  movdqu MASK, [rip + seed]
#if XORSHIFT
  movdqa STATE, MASK
#endif
.endm

function _start
  mov rdi, rsp
  lea rsp, [rip + stack_top]
  call start
  mov rsp, rax
  take_seed
  xor edx, edx
  jmp qword ptr gs:[TARGET]
.size _start, . - _start

/* The gate saves every register under the fresh mask that its caller drew, and clears it,
 * so that the C code has no secret to spill. C uses no vector register. */
function gate
  slot = 0
.irp reg, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15, flags
.ifc \reg, flags
  mov eax, 0
  lahf
  seto al
  movq TEMP, rax
.else
  movq TEMP, \reg
.endif
  pxor TEMP, MASK
  movq gs:[SAVED + slot], TEMP
  slot = slot + 8
.endr
  lea rsp, [rip + stack_top]
.irp reg, eax, ecx, edx, ebx, ebp, r8d, r9d, r10d, r11d, r12d, r13d, r14d, r15d
  xor \reg, \reg
.endr
  /* A string instruction shows the direction flag without putting the flags in memory. */
  lea rsi, [rip + seed]
  mov rdi, rsi
  lodsb
  sub rsi, rdi
  mov gs:[DIRECTION], rsi
  cld
  movq rdi, MASK
  movq rsi, VALUE
  call serve

  movdqa VALUE, MASK
  cmp byte ptr [rip + reseed], 0
  je 1f
  mov byte ptr [rip + reseed], 0
  take_seed
1:
  cmp qword ptr gs:[DIRECTION], 0
  jg 2f
  std
2:
  movq TEMP, gs:[SAVED + 16 * 8]
  pxor TEMP, VALUE
  movq rax, TEMP
  add al, 0x7f
  sahf
  slot = 0
.irp reg, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
  movq TEMP, gs:[SAVED + slot]
  pxor TEMP, VALUE
  movq \reg, TEMP
  slot = slot + 8
.endr
  ret
.size gate, . - gate

function return_from_signal
  mov eax, 15
  syscall
.size return_from_signal, . - return_from_signal

.bss
.balign 16
  .skip 16384
stack_top:

.section .note.GNU-stack, "", @progbits
