package sparcmask

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"keyhole/emu"
	"keyhole/emu/image"
	"keyhole/memenc/harden/internal/plan"
)

const (
	headerSize, progSize, sectionSize = 52, 32, 40
	maxProgs                          = 32
	// The mask buffer of a program lies this far from its secrecy buffer.
	maxSpan = secrecyOffset - maskOffset
)

// An executable is the file being rewritten. It gains a page for the runtime's variables, a segment
// with the program headers, the runtime's constants and the masks of the old code, and one with the runtime and the new code.
type executable struct {
	data        []byte
	header      elf.Header32
	progs       []elf.Prog32
	sections    []elf.Section32
	texts       []text
	variablesAt uint32
}

func (e *executable) segmentAt() uint32 { return e.variablesAt + emu.PageSize }

func (e *executable) constantsAt() uint32 { return e.segmentAt() + maxProgs*progSize }

func (e *executable) codeMasksAt() uint32 { return e.segmentAt() + emu.PageSize }

func (e *executable) runtimeAt() uint32 {
	at := e.codeMasksAt()
	for _, x := range e.texts {
		at += uint32(len(x.data))
	}
	return (at + emu.PageSize - 1) &^ (emu.PageSize - 1)
}

func (e *executable) loads() []elf.Prog32 {
	return slices.DeleteFunc(slices.Clone(e.progs), func(p elf.Prog32) bool { return elf.ProgType(p.Type) != elf.PT_LOAD })
}

func padded(data []byte, to int) []byte { return append(data, make([]byte, -len(data)&(to-1))...) }

// table reads n structures from a file.
func table[T any](data []byte, offset uint32, n int) ([]T, error) {
	list := make([]T, n)
	if _, err := binary.Decode(data[min(int(offset), len(data)):], binary.BigEndian, list); err != nil {
		return nil, errors.New("the file is cut short")
	}
	return list, nil
}

func open(img *image.Image) (e *executable, err error) {
	e = &executable{data: bytes.Clone(img.Data)}
	switch f := img.ELF; {
	case f.Class != elf.ELFCLASS32 || f.Machine != elf.EM_SPARC || f.Type != elf.ET_EXEC:
		return nil, errors.New("only a SPARC V8 executable with fixed addresses can be hardened\nhint: link it with -static -no-pie")
	case f.Section(plan.CodeSection) != nil:
		return nil, errors.New("it is hardened already")
	case len(f.Progs)+3 > maxProgs:
		return nil, errors.New("it has too many segments")
	}
	_, _ = binary.Decode(e.data, binary.BigEndian, &e.header) // image.Parse has read it
	if e.progs, err = table[elf.Prog32](e.data, e.header.Phoff, int(e.header.Phnum)); err != nil {
		return nil, err
	}
	if e.sections, err = table[elf.Section32](e.data, e.header.Shoff, int(e.header.Shnum)); err != nil {
		return nil, err
	}
	loads := e.loads()
	for i, p := range loads {
		const roomy = 16 << 20
		end := uint64(p.Vaddr) + uint64(p.Memsz)
		if end > maxSpan-roomy || uint64(p.Off)+uint64(p.Filesz) > uint64(len(e.data)) {
			return nil, fmt.Errorf("its segment at %#x leaves no room for masks", p.Vaddr)
		}
		if e.variablesAt == 0 && (i == len(loads)-1 || uint64(loads[i+1].Vaddr) > end+roomy) {
			e.variablesAt = uint32(end+emu.PageSize-1) &^ (emu.PageSize - 1)
		}
		if err := e.findCode(img, p); err != nil {
			return nil, err
		}
	}
	if len(e.texts) == 0 {
		return nil, errors.New("it has no code")
	}
	return e, nil
}

// findCode takes all of an executable segment but the file's header, whatever the sections say,
// so that no old instruction is left to run.
func (e *executable) findCode(img *image.Image, p elf.Prog32) error {
	if flags := elf.ProgFlag(p.Flags); flags&elf.PF_X == 0 {
		return nil
	} else if flags&elf.PF_W != 0 {
		return fmt.Errorf("its code at %#x is writable, and code that changes cannot be rewritten", p.Vaddr)
	}
	skip := -p.Vaddr % 4
	if p.Off == 0 {
		skip = headerSize
	}
	if p.Filesz >= skip+4 {
		e.texts = append(e.texts, text{p.Vaddr + skip, p.Off + skip, img.Data[p.Off+skip:][:(p.Filesz-skip)&^3]})
	}
	return nil
}

// plantJumps replaces each old word with a jump to its translation, and returns the masks that undo that.
func (e *executable) plantJumps(a *assembler) (masks []byte, err error) {
	for _, x := range e.texts {
		var jumps []byte
		for addr := x.addr; addr < x.end() && err == nil; addr += 4 {
			jump := goTo
			jump.Imm = int32(a.entries[addr] - addr)
			jumps, err = appendInst(jumps, jump)
		}
		copy(e.data[x.offset:], jumps)
		subtle.XORBytes(jumps, jumps, x.data)
		masks = append(masks, jumps...)
	}
	return masks, err
}

// addSegment returns its offset in the file.
func (e *executable) addSegment(addr uint32, flags elf.ProgFlag, contents []byte) uint32 {
	e.data = padded(e.data, emu.PageSize)
	offset, size := uint32(len(e.data)), uint32(len(contents))
	e.data = append(e.data, contents...)
	e.progs = append(e.progs, elf.Prog32{Type: uint32(elf.PT_LOAD), Off: offset, Vaddr: addr, Paddr: addr,
		Filesz: size, Memsz: size, Flags: uint32(elf.PF_R | flags), Align: emu.PageSize})
	return offset
}

func (e *executable) finish(rt *runtime, a *assembler) ([]byte, error) {
	code, err := a.bytes()
	if err != nil {
		return nil, err
	}
	masks, err := e.plantJumps(a)
	if err != nil {
		return nil, err
	}
	code = slices.Concat(rt.data, code)
	constants := padded(slices.Concat(make([]byte, maxProgs*progSize), rt.constants), emu.PageSize)
	e.addSegment(e.variablesAt, elf.PF_W, make([]byte, emu.PageSize))
	e.header.Phoff = e.addSegment(e.segmentAt(), 0, append(constants, masks...))
	offset := e.addSegment(rt.addr, elf.PF_X, code)

	e.progs = slices.DeleteFunc(e.progs, func(p elf.Prog32) bool { return elf.ProgType(p.Type) == elf.PT_PHDR })
	slices.SortStableFunc(e.progs, func(a, b elf.Prog32) int { return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Vaddr, b.Vaddr)) })
	_, _ = binary.Encode(e.data[e.header.Phoff:], binary.BigEndian, e.progs) // there is room
	e.header.Entry, e.header.Phnum = uint32(rt.ELF.Entry), uint16(len(e.progs))
	e.addSection(elf.Section32{Type: uint32(elf.SHT_PROGBITS), Flags: uint32(elf.SHF_ALLOC | elf.SHF_EXECINSTR),
		Addr: rt.addr, Off: offset, Size: uint32(len(code)), Addralign: 4})
	if err := e.moveSymbols(rt, a); err != nil {
		return nil, err
	}
	e.data = padded(e.data, 4)
	e.header.Shoff, e.header.Shnum, e.header.Shentsize = uint32(len(e.data)), uint16(len(e.sections)), sectionSize
	e.data, _ = binary.Append(e.data, binary.BigEndian, e.sections)
	_, err = binary.Encode(e.data, binary.BigEndian, e.header)
	return e.data, err
}
