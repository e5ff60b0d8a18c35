package sparcmask

import (
	"debug/elf"
	"encoding/binary"
	"slices"

	"keyhole/memenc/harden/internal/plan"
)

// extend appends to a section, which it moves to the end of the file unless it is there, and returns its old size.
func (e *executable) extend(index uint32, more []byte) uint32 {
	s := &e.sections[index]
	old := s.Size
	if start := min(int(s.Off), len(e.data)); start+int(s.Size) != len(e.data) {
		contents := slices.Clone(e.data[start:min(start+int(s.Size), len(e.data))])
		e.data = padded(e.data, 4)
		s.Off, old = uint32(len(e.data)), uint32(len(contents))
		e.data = append(e.data, contents...)
	}
	e.data, s.Size = append(e.data, more...), old+uint32(len(more))
	return old
}

func (e *executable) addString(table uint32, s string) uint32 {
	return e.extend(table, append([]byte(s), 0))
}

// addSection adds the section of the new code.
func (e *executable) addSection(s elf.Section32) {
	if e.header.Shstrndx == 0 || int(e.header.Shstrndx) >= len(e.sections) {
		e.sections, e.header.Shstrndx = []elf.Section32{{}, {Type: uint32(elf.SHT_STRTAB)}}, 1
		e.addString(1, "")
	}
	s.Name = e.addString(uint32(e.header.Shstrndx), plan.CodeSection)
	e.sections = append(e.sections, s)
}

// moveSymbols gives the name of each function to its translation, and names the runtime's.
func (e *executable) moveSymbols(rt *runtime, a *assembler) error {
	index := slices.IndexFunc(e.sections, func(s elf.Section32) bool {
		return elf.SectionType(s.Type) == elf.SHT_SYMTAB && int(s.Link) < len(e.sections) && int(s.Size) < len(e.data)
	})
	if index < 0 {
		return nil
	}
	section, code := e.sections[index], uint16(len(e.sections)-1)
	symbols, err := table[elf.Sym32](e.data, section.Off, int(section.Size/elf.Sym32Size))
	if err != nil {
		return err
	}
	for i, s := range symbols {
		if entry, ok := a.entries[s.Value]; ok && elf.ST_TYPE(s.Info) == elf.STT_FUNC {
			symbols[i].Value, symbols[i].Size, symbols[i].Shndx = entry, max(a.starts[s.Value+s.Size], entry)-entry, code
		}
	}
	add := func(name string, addr, size uint32, kind elf.SymType, in uint16) {
		symbols = append(symbols, elf.Sym32{Name: e.addString(section.Link, "masked."+name), Value: addr, Size: size,
			Info: elf.ST_INFO(elf.STB_GLOBAL, kind), Shndx: in})
	}
	for _, s := range rt.Symbols() {
		if s.Function {
			add(s.Name, uint32(s.Addr), uint32(s.Size), elf.STT_FUNC, code)
		}
	}
	e.data = padded(e.data, 4)
	e.sections[index].Off, e.sections[index].Size = uint32(len(e.data)), uint32(len(symbols)*elf.Sym32Size)
	e.data, err = binary.Append(e.data, binary.BigEndian, symbols)
	return err
}
