package unicorn

/*
#cgo LDFLAGS: -Wl,--wrap=cpu_sparc_init_sparc -Wl,--wrap=vm_start_sparc
#cgo LDFLAGS: -Wl,--wrap=gen_intermediate_code_sparc -Wl,--wrap=cpu_ldl_code_sparc
#cgo LDFLAGS: -Wl,--wrap=helper_save_sparc -Wl,--wrap=helper_restore_sparc
#cgo LDFLAGS: -Wl,--wrap=helper_ret_ldub_mmu_sparc -Wl,--wrap=helper_ret_stb_mmu_sparc
#cgo LDFLAGS: -Wl,--wrap=helper_be_lduw_mmu_sparc -Wl,--wrap=helper_be_stw_mmu_sparc
#cgo LDFLAGS: -Wl,--wrap=helper_be_ldul_mmu_sparc -Wl,--wrap=helper_be_stl_mmu_sparc
#cgo LDFLAGS: -Wl,--wrap=helper_be_ldq_mmu_sparc -Wl,--wrap=helper_be_stq_mmu_sparc
#include "sparc.h"
*/
import "C"

import (
	"fmt"
	"math/bits"
)

// Leon3 is a SPARC V8 with eight windows, in user mode.
var Leon3 = CPU{C.UC_ARCH_SPARC, C.UC_MODE_SPARC32 | C.UC_MODE_BIG_ENDIAN, C.UC_CPU_SPARC32_LEON3, C.UC_SPARC_REG_PC}

// The SPARC registers. The 32 of the current window run from SPARCG0 in the order of their encoding, and
// the rest of the ring follows: register r of the window n calls up is SPARCG0 + r + 16n, for r from 8.
const (
	SPARCG0  Register = 1
	SPARCSP           = SPARCG0 + 8 + C.SPARC_SP
	SPARCD0           = SPARCG0 + 8 + C.RING // 16 pairs of floating-point registers
	SPARCPC           = SPARCD0 + 16         // writing it also sets nPC to the next word
	SPARCNPC          = SPARCPC + 1
	SPARCY            = SPARCPC + 2
	SPARCPSR          = SPARCPC + 3 // only its condition codes can be written
	SPARCFSR          = SPARCPC + 4
	// SPARCLive is how many windows, from the current one up, are in registers and not on the stack: 1 to 7.
	SPARCLive = SPARCPC + 5
)

// sparcState is nil on another CPU.
func (e *Engine) sparcState() *C.sparc_state { return e.c.sparc.state }

func (e *Engine) attachSPARC() {
	if !C.sparc_attach(e.c) {
		e.err = fmt.Errorf("the SPARC state of Unicorn %s has an unknown layout", Version())
	}
}

func (e *Engine) sparcWord(r Register) *C.uint32_t {
	s := e.sparcState()
	switch r {
	case SPARCPC:
		return &s.pc
	case SPARCNPC:
		return &s.npc
	case SPARCY:
		return &s.y
	case SPARCFSR:
		return &s.fsr
	}
	if r < SPARCG0+8 {
		return &s.globals[r-SPARCG0]
	}
	return C.sparc_windowed(s, C.uint(r-SPARCG0-8))
}

func (e *Engine) readSPARC(r Register) uint64 {
	switch s := e.sparcState(); {
	case r >= SPARCD0 && r < SPARCPC:
		return uint64(s.floats[r-SPARCD0])
	case r == SPARCPSR:
		return uint64(C.cpu_get_psr_sparc(s))
	case r == SPARCLive:
		return (uint64(bits.TrailingZeros32(uint32(s.wim))) - uint64(s.cwp)) % C.WINDOWS
	}
	return uint64(*e.sparcWord(r))
}

func (e *Engine) writeSPARC(r Register, value uint64) {
	const conditionCodes = 15 << 20
	switch s := e.sparcState(); {
	case r >= SPARCD0 && r < SPARCPC:
		s.floats[r-SPARCD0] = C.uint64_t(value)
	case r == SPARCPSR:
		C.cpu_put_psr_sparc(s, C.cpu_get_psr_sparc(s)&^conditionCodes|C.uint32_t(value)&conditionCodes)
	case r == SPARCLive:
		s.wim = 1 << ((uint64(s.cwp) + value) % C.WINDOWS)
	case r == SPARCPC:
		s.pc, s.npc = C.uint32_t(value), C.uint32_t(value+4)
	case r != SPARCG0:
		*e.sparcWord(r) = C.uint32_t(value)
	}
}
