/* The integer routines that gcc calls for. Only division branches on its operands. */
#include <stdint.h>
#include <sys/runtime.h>

#define HIGH(x) ((uint32_t)((uint64_t)(x) >> 32))
#define JOIN(high, low) ((uint64_t)(high) << 32 | (uint32_t)(low))

API int __popcountsi2(uint32_t x) {
  x -= x >> 1 & 0x55555555;
  x = (x & 0x33333333) + (x >> 2 & 0x33333333);
  return ((x + (x >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

static uint64_t smear_right(uint64_t x) {
  x |= x >> 1, x |= x >> 2, x |= x >> 4, x |= x >> 8, x |= x >> 16;
  return x | x >> 32;
}

API int __popcountdi2(uint64_t x) { return __popcountsi2(HIGH(x)) + __popcountsi2(x); }
API int __paritysi2(uint32_t x) { return __popcountsi2(x) & 1; }
API int __paritydi2(uint64_t x) { return __paritysi2(HIGH(x) ^ x); }
API int __clzsi2(uint32_t x) { return __popcountsi2(~smear_right(x)); }
API int __clzdi2(uint64_t x) { return __popcountdi2(~smear_right(x)); }
API int __ctzsi2(uint32_t x) { return __popcountsi2(~x & (x - 1)); }
API int __ctzdi2(uint64_t x) { return __popcountdi2(~x & (x - 1)); }
API int __ffsdi2(uint64_t x) { return (__ctzdi2(x) + 1) % 65; }
API int __ffssi2(uint32_t x) { return __ffsdi2(x); }
API int ffs(int x) { return __ffssi2(x); }
API int __clrsbsi2(int32_t x) { return __clzsi2(x ^ x >> 31) - 1; }
API int __clrsbdi2(int64_t x) { return __clzdi2(x ^ x >> 63) - 1; }

API uint32_t __bswapsi2(uint32_t x) {
  uint32_t halves = x << 16 | x >> 16;
  __asm__("" : "+r"(halves)); /* or gcc would see a byte swap, and call this function */
  return (halves & 0x00ff00ff) << 8 | (halves >> 8 & 0x00ff00ff);
}

API uint64_t __bswapdi2(uint64_t x) { return JOIN(__bswapsi2(x), __bswapsi2(HIGH(x))); }

/* Takes far if a shift by n crosses a word, else near. */
static uint64_t by_distance(int n, uint64_t far, uint64_t near) {
  uint32_t mask = -(n >> 5 & 1);
  return near ^ ((near ^ far) & JOIN(mask, mask));
}

API uint64_t __ashldi3(uint64_t x, int n) {
  uint32_t s = n & 31, low = (uint32_t)x << s;
  return by_distance(n, JOIN(low, 0), JOIN(HIGH(x) << s | (uint32_t)x >> 1 >> (31 - s), low));
}

API uint64_t __lshrdi3(uint64_t x, int n) {
  uint32_t s = n & 31, high = HIGH(x) >> s;
  return by_distance(n, high, JOIN(high, (uint32_t)x >> s | HIGH(x) << 1 << (31 - s)));
}

API int64_t __ashrdi3(int64_t x, int n) { return __lshrdi3(x ^ x >> 63, n) ^ x >> 63; }
API uint64_t __muldi3(uint64_t a, uint64_t b) { return a * b; }
API int __cmpdi2(int64_t a, int64_t b) { return 1 + (a > b) - (a < b); }
API int __ucmpdi2(uint64_t a, uint64_t b) { return 1 + (a > b) - (a < b); }

/* The quotient must fit in a word. A write to %y may take three instructions to land. */
static uint32_t divide_word(uint64_t n, uint32_t d) {
  uint32_t q;
  __asm__ volatile("wr %1, %%y; nop; nop; nop; udiv %2, %3, %0" : "=r"(q) : "r"(HIGH(n)), "r"((uint32_t)n), "r"(d));
  return q;
}

API uint64_t __udivdi3(uint64_t n, uint64_t d) {
  if (!HIGH(d)) {
    uint32_t high = HIGH(n) < d ? 0 : divide_word(HIGH(n), d);
    return JOIN(high, divide_word(JOIN(HIGH(n) - high * (uint32_t)d, n), d));
  }
  /* Dividing by the top 32 bits of d gives the quotient or one more. */
  int shift = __clzsi2(HIGH(d));
  uint32_t q = divide_word(n >> 1, HIGH(d << shift)) >> (31 - shift);
  if (q) q--;
  return q + (n - q * d >= d);
}

static uint64_t magnitude(int64_t x) { return x < 0 ? -(uint64_t)x : (uint64_t)x; }

API int64_t __divdi3(int64_t n, int64_t d) {
  uint64_t q = __udivdi3(magnitude(n), magnitude(d));
  return (n ^ d) < 0 ? -q : q;
}

API uint64_t __umoddi3(uint64_t n, uint64_t d) { return n - __udivdi3(n, d) * d; }
API int64_t __moddi3(int64_t n, int64_t d) { return n - (uint64_t)__divdi3(n, d) * d; }
