package vault

import (
	"slices"

	"keyhole/emu"
)

// keyCell is a cell that neither ISA uses. It is always secret.
const keyCell emu.Cell = 255

// TaintImmediates makes the slots of a machine's vaults yield secrets. Without it a taint tracker takes
// every immediate for public, and loses the key. Call it before the first instruction runs.
func TaintImmediates(m *emu.Machine) error {
	widths := slotWidths(m)
	if len(widths) == 0 {
		return nil
	}
	arch, decode := *m.Arch, m.Arch.Decode
	arch.Decode = func(code []byte, addr uint64) emu.Instr {
		in := decode(code, addr)
		if width := widths[addr+uint64(in.Length)]; width > 0 && len(in.Effects) > 0 {
			register := in.Effects[len(in.Effects)-1].Dst
			in.Effects = append(slices.Clip(in.Effects),
				emu.Effect{Op: emu.Any, Dst: register, A: keyCell, FromA: 1, Set: emu.LowBytes(width)})
		}
		return in
	}
	m.Arch = &arch

	// A cell gets its taint from memory, so one byte of the stack is secret for a moment.
	sp := m.Reg(arch.SP)
	m.Trace()
	if err := m.Read(sp, make([]byte, 1)); err != nil {
		return err
	}
	m.Note(emu.Note{Kind: emu.NoteSecret, Addr: sp, Size: 1, Label: "a vault's immediates"})
	m.Note(emu.Note{Kind: emu.NoteFill, Addr: sp, Size: 1, Cell: keyCell})
	m.Declassify(sp, 1)
	return nil
}

// slotWidths is indexed by the end of the instruction that brings the last of a slot's immediate.
func slotWidths(m *emu.Machine) map[uint64]int {
	widths := map[uint64]int{}
	for _, mapping := range m.Mappings() {
		if mapping.Image == nil || mapping.Perm&emu.Exec == 0 {
			continue
		}
		_, bias := m.ImageAt(mapping.Start)
		maps, _ := KeyMaps(mapping.Image.Data) // most files have none
		for _, keyMap := range maps {
			for _, s := range keyMap.Slots {
				end := s.CodeOffset + s.Width
				if keyMap.Arch == SPARC {
					_, end = SPARC.extent(s)
				}
				widths[keyMap.Addr+bias+uint64(end)] = s.Width
			}
		}
	}
	return widths
}
