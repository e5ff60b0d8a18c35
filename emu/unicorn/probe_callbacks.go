package unicorn

// #include <stdint.h>
import "C"

import (
	"runtime/cgo"
	"unsafe"
)

//export goProbeSite
func goProbeSite(handle C.uintptr_t, addr uint64, into unsafe.Pointer) bool {
	return cgo.Handle(handle).Value().(*Probe).describe(addr, into)
}

//export goProbeFlush
func goProbeFlush(handle C.uintptr_t) { cgo.Handle(handle).Value().(*Probe).flush() }
