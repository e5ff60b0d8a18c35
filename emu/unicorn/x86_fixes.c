/* Corrections of Unicorn's x86 helpers, which the linker's --wrap puts in front of them. Each was
 * found by comparison with a real CPU. What Unicorn gets wrong inline, package x86 emulates. */
#include <stdint.h>
#include <string.h>

#include "x86_state.h"

/* With the most negative length, Unicorn's explicit-length string comparisons read far outside
 * the host's memory. */
enum { WIDE_LENGTHS = 8 };

static uint64_t saturated(uint64_t length, uint32_t control) {
  int64_t value = control >> WIDE_LENGTHS ? (int64_t)length : (int32_t)length;
  return value > 16 || value < -16 ? 16 : value;
}

#define EXPLICIT_LENGTHS(helper)                                                         \
  void __real_##helper(void *, void *, void *, uint32_t);                                \
  void __wrap_##helper(uint64_t *registers, void *left, void *right, uint32_t control) { \
    uint64_t rax = registers[RAX], rdx = registers[RDX];                                 \
    registers[RAX] = saturated(rax, control), registers[RDX] = saturated(rdx, control);  \
    __real_##helper(registers, left, right, control);                                    \
    registers[RAX] = rax, registers[RDX] = rdx;                                          \
  }

EXPLICIT_LENGTHS(helper_pcmpestri_xmm_x86_64)
EXPLICIT_LENGTHS(helper_pcmpestrm_xmm_x86_64)

/* Horizontal sums overwrite their source as they go, if it is also the destination. */
#define SEPARATE_SOURCE(helper, size)                         \
  void __real_##helper(void *, void *, void *);               \
  void __wrap_##helper(void *env, void *into, void *source) { \
    uint64_t copy[8];                                         \
    memcpy(copy, source, size);                               \
    __real_##helper(env, into, copy);                         \
  }
#define HORIZONTAL(name) SEPARATE_SOURCE(helper_##name##_xmm_x86_64, 16) SEPARATE_SOURCE(helper_##name##_mmx_x86_64, 8)

HORIZONTAL(phaddw)
HORIZONTAL(phaddd)
HORIZONTAL(phaddsw)
HORIZONTAL(phsubw)
HORIZONTAL(phsubd)
HORIZONTAL(phsubsw)

/* Of two NaNs, SSE returns the first. QEMU returns the larger, as the x87 does. */
#define FIRST_NAN(function, type, infinity, quiet)     \
  type __real_##function(type, type, void *);          \
  type __wrap_##function(type a, type b, void *mode) { \
    if ((type)(a << 1) > infinity << 1) return a | quiet; \
    return __real_##function(a, b, mode);              \
  }
#define ARITHMETIC(name)                                                          \
  FIRST_NAN(float32_##name##_x86_64, uint32_t, UINT32_C(0xff) << 23, 1 << 22) \
  FIRST_NAN(float64_##name##_x86_64, uint64_t, UINT64_C(0x7ff) << 52, UINT64_C(1) << 51)

ARITHMETIC(add)
ARITHMETIC(sub)
ARITHMETIC(mul)
ARITHMETIC(div)

/* fcomi clears the overflow, sign and adjust flags. */
#define COMPARISON(helper)                 \
  void __real_##helper(void *);            \
  void __wrap_##helper(uint64_t *state) {  \
    __real_##helper(state);                \
    state[COMPUTED_FLAGS] &= ~0x890;       \
  }

COMPARISON(helper_fcomi_ST0_FT0_x86_64)
COMPARISON(helper_fucomi_ST0_FT0_x86_64)

/* fisttp gives the most negative integer for whatever does not fit. */
typedef struct {
  uint64_t mantissa;
  uint16_t sign_and_exponent;
} extended;

#define TRUNCATION(function, type, least)                                          \
  type __real_##function(extended, void *);                                        \
  type __wrap_##function(extended x, void *mode) {                                 \
    int fits = (x.sign_and_exponent & 0x7fff) - 0x3fff < 8 * (int)sizeof(type) - 1; \
    return fits ? __real_##function(x, mode) : least;                              \
  }

TRUNCATION(floatx80_to_int32_round_to_zero_x86_64, int32_t, INT32_MIN)
TRUNCATION(floatx80_to_int64_round_to_zero_x86_64, int64_t, INT64_MIN)
