package unicorn

// #include "hooks.h"
// #cgo noescape uc_reg_read
// #cgo noescape uc_reg_write
// #cgo nocallback uc_reg_read
// #cgo nocallback uc_reg_write
import "C"

import (
	"encoding/binary"
	"runtime"
	"unsafe"
)

// Register is one of Unicorn's register numbers.
type Register int

// Wide holds a register of up to 16 bytes in the host's order, with room for what Unicorn writes beyond.
type Wide [64]byte

// Read returns a register of at most eight bytes.
func (e *Engine) Read(r Register) uint64 {
	if e.sparcState() != nil {
		return e.readSPARC(r)
	}
	var value [len(Wide{}) / 8]uint64
	e.check(C.uc_reg_read(e.c.uc, C.int(r), unsafe.Pointer(&value)))
	return value[0]
}

// Write sets a register of at most eight bytes.
func (e *Engine) Write(r Register, value uint64) {
	if e.sparcState() != nil {
		e.writeSPARC(r, value)
		return
	}
	wide := [len(Wide{}) / 8]uint64{value}
	e.check(C.uc_reg_write(e.c.uc, C.int(r), unsafe.Pointer(&wide)))
}

// ReadWide returns a register of any size.
func (e *Engine) ReadWide(r Register) (value Wide) {
	if e.sparcState() != nil {
		binary.NativeEndian.PutUint64(value[:], e.readSPARC(r))
		return value
	}
	e.check(C.uc_reg_read(e.c.uc, C.int(r), unsafe.Pointer(&value)))
	return value
}

// WriteWide sets a register of any size.
func (e *Engine) WriteWide(r Register, value Wide) {
	if e.sparcState() != nil {
		e.writeSPARC(r, binary.NativeEndian.Uint64(value[:]))
		return
	}
	e.check(C.uc_reg_write(e.c.uc, C.int(r), unsafe.Pointer(&value)))
}

// Context is a copy of the CPU's state. It is good only for the engine that saved it.
type Context struct{ c *C.uc_context }

// Save copies the CPU's state into old, or into a new context if old is nil.
func (e *Engine) Save(old *Context) *Context {
	if old == nil {
		var c *C.uc_context
		e.check(C.uc_context_alloc(e.c.uc, &c))
		old = &Context{c}
		runtime.AddCleanup(old, func(c *C.uc_context) { C.uc_context_free(c) }, c)
	}
	e.check(C.uc_context_save(e.c.uc, old.c))
	runtime.KeepAlive(old)
	return old
}

// Restore makes a saved state current.
func (e *Engine) Restore(saved *Context) {
	e.check(C.uc_context_restore(e.c.uc, saved.c))
	runtime.KeepAlive(saved)
}
