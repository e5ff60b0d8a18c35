package unicorn

// #include <stdint.h>
import "C"

import "runtime/cgo"

func handlerOf(handle C.uintptr_t) Handler { return cgo.Handle(handle).Value().(*Engine).handler }

//export goTranslate
func goTranslate(handle C.uintptr_t, addr uint64, need uint8) (uint64, uint8) {
	return handlerOf(handle).Translate(addr, need)
}

//export goBlock
func goBlock(handle C.uintptr_t, addr uint64, size int) (uint32, int, bool, bool) {
	return handlerOf(handle).Block(addr, size)
}

//export goFlush
func goFlush(handle C.uintptr_t) { handlerOf(handle).Flush() }
