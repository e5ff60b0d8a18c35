package emu

import (
	"debug/elf"
	"encoding/binary"

	"keyhole/emu/unicorn"
)

// Arch is everything that the machine knows about one instruction set.
type Arch struct {
	Name      string
	ELF       elf.Machine
	ByteOrder binary.ByteOrder
	WordSize  int
	MaxLength int // of an instruction

	CPU    unicorn.CPU
	PC, SP unicorn.Register
	// NextPC is set if jumps have a delay slot. Instructions then all have MaxLength bytes, and are aligned to it.
	NextPC    unicorn.Register
	Args      []unicorn.Register // of a C function, at its first instruction
	Result    unicorn.Register
	Registers []Register

	// Reset puts a new CPU in the state in which a process starts.
	Reset func(*Machine)
	// Decode describes the instruction at the start of code. Bytes that are no
	// instruction give one whose Emulate traps.
	Decode func(code []byte, addr uint64) Instr
	// Disassemble gives the same instruction as text.
	Disassemble func(code []byte, addr uint64) string
	// Mistranslated, with delay slots, reports whether Unicorn gets the last instruction
	// of some code wrong if all of it is one block.
	Mistranslated func(code []byte) bool
	// Interrupt turns one of Unicorn's interrupt numbers into a trap.
	Interrupt func(number uint32) TrapKind
}

// Register is a register that a kernel saves and a crash report shows.
type Register struct {
	Name string
	ID   unicorn.Register
	Size int
	Cell Cell // where effects keep its taint
}

// BigEndian reports whether the most significant byte has the lowest address.
func (a *Arch) BigEndian() bool { return a.ByteOrder == binary.BigEndian }
