package unicorn

// #cgo LDFLAGS: -Wl,--wrap=gen_intermediate_code_x86_64 -Wl,--wrap=cpu_ldub_code_x86_64
// #cgo LDFLAGS: -Wl,--wrap=qemu_guest_getrandom
// #include <stdint.h>
import "C"

import "unsafe"

// X86Handler is what the Handler of an x86 engine must also answer.
type X86Handler interface {
	// Screen is asked before the block at addr is translated. It returns the address of the
	// first instruction that must not be, or one outside the block. A run ends there as Invalid.
	Screen(addr uint64) uint64
	// Entropy fills a buffer for rdrand and rdseed.
	Entropy([]byte)
}

//export goScreen
func goScreen(handle C.uintptr_t, addr uint64) uint64 {
	return handlerOf(handle).(X86Handler).Screen(addr)
}

//export goEntropy
func goEntropy(handle C.uintptr_t, into *uint8, size int) {
	handlerOf(handle).(X86Handler).Entropy(unsafe.Slice(into, size))
}
