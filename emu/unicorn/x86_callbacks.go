package unicorn

// #cgo LDFLAGS: -Wl,--wrap=gen_intermediate_code_x86_64 -Wl,--wrap=cpu_ldub_code_x86_64
// #cgo LDFLAGS: -Wl,--wrap=raise_exception_ra_x86_64 -Wl,--wrap=helper_be_stw_mmu_x86_64
// #cgo LDFLAGS: -Wl,--wrap=helper_be_stl_mmu_x86_64 -Wl,--wrap=helper_be_stq_mmu_x86_64
// #cgo LDFLAGS: -Wl,--wrap=helper_pcmpestri_xmm_x86_64 -Wl,--wrap=helper_pcmpestrm_xmm_x86_64
// #cgo LDFLAGS: -Wl,--wrap=helper_phaddw_xmm_x86_64 -Wl,--wrap=helper_phaddw_mmx_x86_64
// #cgo LDFLAGS: -Wl,--wrap=helper_phaddd_xmm_x86_64 -Wl,--wrap=helper_phaddd_mmx_x86_64
// #cgo LDFLAGS: -Wl,--wrap=helper_phaddsw_xmm_x86_64 -Wl,--wrap=helper_phaddsw_mmx_x86_64
// #cgo LDFLAGS: -Wl,--wrap=helper_phsubw_xmm_x86_64 -Wl,--wrap=helper_phsubw_mmx_x86_64
// #cgo LDFLAGS: -Wl,--wrap=helper_phsubd_xmm_x86_64 -Wl,--wrap=helper_phsubd_mmx_x86_64
// #cgo LDFLAGS: -Wl,--wrap=helper_phsubsw_xmm_x86_64 -Wl,--wrap=helper_phsubsw_mmx_x86_64
// #cgo LDFLAGS: -Wl,--wrap=float32_add_x86_64 -Wl,--wrap=float64_add_x86_64
// #cgo LDFLAGS: -Wl,--wrap=float32_sub_x86_64 -Wl,--wrap=float64_sub_x86_64
// #cgo LDFLAGS: -Wl,--wrap=float32_mul_x86_64 -Wl,--wrap=float64_mul_x86_64
// #cgo LDFLAGS: -Wl,--wrap=float32_div_x86_64 -Wl,--wrap=float64_div_x86_64
// #cgo LDFLAGS: -Wl,--wrap=helper_fcomi_ST0_FT0_x86_64 -Wl,--wrap=helper_fucomi_ST0_FT0_x86_64
// #cgo LDFLAGS: -Wl,--wrap=floatx80_to_int32_round_to_zero_x86_64 -Wl,--wrap=floatx80_to_int64_round_to_zero_x86_64
// #cgo LDFLAGS: -Wl,--wrap=qemu_guest_getrandom -Wl,--wrap=tcg_func_start_x86_64
// #include <stdint.h>
import "C"

import "unsafe"

// X86Handler is what the Handler of an x86 engine must also answer.
type X86Handler interface {
	// Screen is asked before the block at addr is translated. It returns the address of the
	// first instruction that must not be, or one outside the block. A run ends there as Invalid.
	// The block will have at most count instructions, of which limit is the largest allowed.
	Screen(addr uint64, limit int) (barrier uint64, count int)
	// Entropy fills a buffer for rdrand and rdseed.
	Entropy([]byte)
}

//export goScreen
func goScreen(handle C.uintptr_t, addr uint64, limit int) (uint64, int) {
	return handlerOf(handle).(X86Handler).Screen(addr, limit)
}

//export goEntropy
func goEntropy(handle C.uintptr_t, into *uint8, size int) {
	handlerOf(handle).(X86Handler).Entropy(unsafe.Slice(into, size))
}
