/* Linux on 32-bit SPARC, with ASIST's call. */
#if !defined(__sparc__) || defined(__arch64__)
#error "this vault was generated for 32-bit SPARC: compile it with -m32 -mcpu=leon3"
#endif

#ifndef VAULT_ASIST_ENCRYPT
#define VAULT_ASIST_ENCRYPT 1000
#endif

enum {
  CALL_READ = 3, CALL_WRITE = 4, CALL_OPEN = 5, CALL_CLOSE = 6, CALL_MPROTECT = 74, CALL_SIGPROCMASK = 103,
  CALL_EXIT = 188, CALL_GETRANDOM = 347,
  SET_MASK = 4, CLOSE_ON_EXEC = 0x400000
};

/* The carry flag tells of an error, which is returned negated. */
static inline long kernel(long number, long a, long b, long c, long d) {
  register long g1 __asm__("g1") = number, o0 __asm__("o0") = a, o1 __asm__("o1") = b;
  register long o2 __asm__("o2") = c, o3 __asm__("o3") = d;
  __asm__ volatile("ta 0x10; bcs,a 1f; neg %0; 1:" : "+r"(o0), "+r"(o1), "+r"(g1) : "r"(o2), "r"(o3) : "memory", "cc");
  return o0;
}
