package sparcmask

import (
	"debug/elf"

	"keyhole/emu"
	"keyhole/emu/image"
	"keyhole/memenc/harden/internal/plan"
)

// Shadows gives the address of a byte's mask and of any secrecy byte, if the running program is one of ours.
func Shadows(m *emu.Machine, program *image.Image, addr uint64) []uint64 {
	if program.ELF.Section(plan.CodeSection) == nil || program.ELF.Machine != elf.EM_SPARC {
		return nil
	}
	above := func(addr uint64, offset uint32) uint64 { return uint64(uint32(addr) + offset) }
	if _, secrecy := m.MappingAt(above(program.ELF.Entry, secrecyOffset)); secrecy {
		return []uint64{above(addr, maskOffset), above(addr, secrecyOffset)}
	}
	return []uint64{above(addr, maskOffset)}
}
