package memenc

import (
	"encoding/binary"

	"keyhole/emu"
)

// saveArea is the page in which the guest's kernel saves registers: the last but one of the address space.
func saveArea(arch *emu.Arch) uint64 {
	return ^uint64(0) >> (64 - 8*arch.WordSize) &^ (2*emu.PageSize - 1)
}

// spiller returns what the guest's kernel does at an interrupt. It saves
// the registers side by side, each aligned to its size, as Linux does.
func spiller(arch *emu.Arch, wanted func(*emu.Machine) bool) func(*emu.Machine) {
	area := saveArea(arch)
	var frame []byte
	return func(m *emu.Machine) {
		if !wanted(m) {
			return
		}
		if _, mapped := m.MappingAt(area); !mapped {
			m.Map(emu.Mapping{Start: area, End: area + emu.PageSize, Perm: emu.Read | emu.Write, Label: "[saved registers]"})
		}
		frame = frame[:0]
		for _, r := range arch.Registers {
			for len(frame)%r.Size != 0 {
				frame = append(frame, 0)
			}
			frame = appendRegister(frame, m, r)
		}
		_ = m.Write(area, frame) // fails only when memory runs out, which ends the run
	}
}

func appendRegister(frame []byte, m *emu.Machine, r emu.Register) []byte {
	if r.Size <= 8 && m.Arch.BigEndian() {
		var word [8]byte
		binary.BigEndian.PutUint64(word[:], m.Reg(r.ID))
		return append(frame, word[8-r.Size:]...)
	}
	value := m.WideReg(r.ID)
	return append(frame, value[:r.Size]...)
}
