package unicorn

// #include <stdint.h>
import "C"

// SPARCHandler is what the Handler of a SPARC engine must also answer.
type SPARCHandler interface {
	// Span is asked before the block at addr is translated. It returns how many instructions the
	// block may have, up to limit. With none, Handler.Block must decline the block.
	Span(addr uint64, limit int) int
}

//export goSpan
func goSpan(handle C.uintptr_t, addr uint64, limit int) int {
	return handlerOf(handle).(SPARCHandler).Span(addr, limit)
}
