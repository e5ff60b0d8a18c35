// Package elfedit adds segments and symbols to a 64-bit ELF file, and leaves all that it had in place.
package elfedit

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"

	"keyhole/emu"
	"keyhole/emu/image"
)

// PageUp rounds up to a whole page.
func PageUp(n uint64) uint64 { return (n + emu.PageSize - 1) &^ (emu.PageSize - 1) }

// File is an ELF file being extended.
type File struct {
	Header elf.Header64
	Progs  []elf.Prog64
	// Congruent makes the file offset of each new segment equal to its address,
	// for code that finds its own program headers from its ELF header.
	Congruent bool

	order    binary.ByteOrder
	data     []byte
	sections []elf.Section64
	names    stringTable
}

// Open starts from a copy of an image.
func Open(img *image.Image) (*File, error) {
	f := &File{order: img.ELF.ByteOrder, data: bytes.Clone(img.Data), names: stringTable{0}}
	if _, err := binary.Decode(f.data, f.order, &f.Header); err != nil {
		return nil, err
	}
	for _, p := range img.ELF.Progs {
		f.Progs = append(f.Progs, elf.Prog64{Type: uint32(p.Type), Flags: uint32(p.Flags), Off: p.Off,
			Vaddr: p.Vaddr, Paddr: p.Paddr, Filesz: p.Filesz, Memsz: p.Memsz, Align: p.Align})
	}
	for _, s := range img.ELF.Sections {
		name, kind := s.Name, s.Type
		if kind == elf.SHT_SYMTAB { // a file has only one, and this one names code that no longer runs
			name, kind = ".original"+name, elf.SHT_PROGBITS
		}
		f.sections = append(f.sections, elf.Section64{Name: f.names.add(name), Type: uint32(kind),
			Flags: uint64(s.Flags), Addr: s.Addr, Off: s.Offset, Size: s.FileSize, Link: s.Link, Info: s.Info,
			Addralign: s.Addralign, Entsize: s.Entsize})
	}
	if len(f.sections) == 0 {
		f.sections = make([]elf.Section64, 1)
	}
	return f, nil
}

// Span is the range of pages that the segments cover.
func (f *File) Span() (start, end uint64) {
	start = ^uint64(0)
	for _, p := range f.Progs {
		if elf.ProgType(p.Type) == elf.PT_LOAD {
			start, end = min(start, p.Vaddr), max(end, p.Vaddr+p.Memsz)
		}
	}
	return start &^ (emu.PageSize - 1), PageUp(end)
}

// Free is the lowest address at which a segment can be added.
func (f *File) Free() uint64 {
	_, end := f.Span()
	if f.Congruent {
		return max(end, PageUp(uint64(len(f.data))))
	}
	return end
}

func (f *File) append(offset uint64, value any) {
	f.data = append(f.data, make([]byte, offset-uint64(len(f.data)))...)
	f.data, _ = binary.Append(f.data, f.order, value) // every value has a fixed size
}

// Add appends a segment, and a section that names it, at a page boundary at or above Free.
func (f *File) Add(name string, addr uint64, flags elf.ProgFlag, data []byte) {
	offset, size := PageUp(uint64(len(f.data))), uint64(len(data))
	if f.Congruent {
		offset = addr
	}
	f.append(offset, data)
	f.Progs = append(f.Progs, elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(flags), Off: offset,
		Vaddr: addr, Paddr: addr, Filesz: size, Memsz: size, Align: emu.PageSize})
	use := elf.SHF_ALLOC
	if flags&elf.PF_X != 0 {
		use |= elf.SHF_EXECINSTR
	}
	if flags&elf.PF_W != 0 {
		use |= elf.SHF_WRITE
	}
	f.sections = append(f.sections, elf.Section64{Name: f.names.add(name), Type: uint32(elf.SHT_PROGBITS),
		Flags: uint64(use), Addr: addr, Off: offset, Size: size, Addralign: 16})
}

// Put writes a value of fixed size at an address in an added segment, and returns its file offset.
func (f *File) Put(addr uint64, value any) uint64 {
	offset := f.offsetOf(addr)
	_, _ = binary.Encode(f.data[offset:], f.order, value) // the caller left room
	return offset
}

func (f *File) offsetOf(addr uint64) uint64 {
	i := slices.IndexFunc(f.Progs, func(p elf.Prog64) bool {
		return elf.ProgType(p.Type) == elf.PT_LOAD && addr-p.Vaddr < p.Filesz
	})
	return f.Progs[i].Off + addr - f.Progs[i].Vaddr
}

// PutProgs writes a table of program headers at an address in an added segment, and returns its file offset.
func (f *File) PutProgs(addr uint64, progs []elf.Prog64) uint64 {
	progs = slices.Clone(progs)
	for i := range progs {
		if p := &progs[i]; elf.ProgType(p.Type) == elf.PT_PHDR {
			size := uint64(binary.Size(progs))
			p.Off, p.Vaddr, p.Paddr, p.Filesz, p.Memsz = f.offsetOf(addr), addr, addr, size, size
		}
	}
	return f.Put(addr, progs)
}

// Finish writes the program headers at an address in an added segment, and a new symbol table, and returns the file.
func (f *File) Finish(progsAddr uint64, symbols []image.Symbol) []byte {
	f.Header.Phoff, f.Header.Phnum = f.PutProgs(progsAddr, f.Progs), uint16(len(f.Progs))
	names, table := stringTable{0}, make([]elf.Sym64, 1)
	for _, s := range slices.SortedStableFunc(slices.Values(symbols), func(a, b image.Symbol) int { return cmp.Compare(a.Addr, b.Addr) }) {
		kind := elf.STT_OBJECT
		if s.Function {
			kind = elf.STT_FUNC
		}
		table = append(table, elf.Sym64{Name: names.add(s.Name), Info: elf.ST_INFO(elf.STB_LOCAL, kind),
			Shndx: f.sectionOf(s.Addr), Value: s.Addr, Size: s.Size})
	}
	f.addTable(f.names.add(".symtab"), elf.Section64{Type: uint32(elf.SHT_SYMTAB), Entsize: elf.Sym64Size,
		Link: uint32(len(f.sections) + 1), Info: uint32(len(table))}, table)
	f.addTable(f.names.add(".strtab"), elf.Section64{Type: uint32(elf.SHT_STRTAB)}, []byte(names))
	ownName := f.names.add(".shstrtab")
	f.addTable(ownName, elf.Section64{Type: uint32(elf.SHT_STRTAB)}, []byte(f.names))
	h := &f.Header
	h.Shoff, h.Shentsize = f.alignedEnd(), uint16(binary.Size(elf.Section64{}))
	h.Shnum, h.Shstrndx = uint16(len(f.sections)), uint16(len(f.sections)-1)
	f.append(h.Shoff, f.sections)
	_, _ = binary.Encode(f.data, f.order, h) // it was read from there
	return f.data
}

func (f *File) alignedEnd() uint64 { return (uint64(len(f.data)) + 7) &^ 7 }

func (f *File) addTable(name uint32, s elf.Section64, contents any) {
	s.Name, s.Off, s.Size, s.Addralign = name, f.alignedEnd(), uint64(binary.Size(contents)), 1
	f.append(s.Off, contents)
	f.sections = append(f.sections, s)
}

func (f *File) sectionOf(addr uint64) uint16 {
	for i, s := range f.sections {
		if elf.SectionFlag(s.Flags)&(elf.SHF_ALLOC|elf.SHF_TLS) == elf.SHF_ALLOC && addr-s.Addr < s.Size {
			return uint16(i)
		}
	}
	return uint16(len(f.sections) - 1)
}

type stringTable []byte

func (t *stringTable) add(name string) uint32 {
	at := len(*t)
	*t = append(append(*t, name...), 0)
	return uint32(at)
}
