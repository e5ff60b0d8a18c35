package x86mask

import (
	"debug/elf"
	"encoding/binary"

	"keyhole/emu/image"
	"keyhole/memenc/harden/internal/plan"
)

// Shadows gives the address of a byte's mask and of any secrecy byte, if the program is one of ours.
func Shadows(program *image.Image, addr uint64) []uint64 {
	code := program.ELF.Section(plan.CodeSection)
	if code == nil || program.ELF.Machine != elf.EM_X86_64 || len(program.At(code.Addr)) < 8 {
		return nil
	}
	without := scheme{prng: plan.AES}
	with := without
	with.Secrecy = true
	if magic := binary.LittleEndian.Uint64(program.At(code.Addr)); magic&(with.magic()^without.magic()) != 0 {
		return []uint64{addr + maskDistance, addr + 2*maskDistance}
	}
	return []uint64{addr + maskDistance}
}
