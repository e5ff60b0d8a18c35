// Package ehframe finds functions without symbols, from the unwind tables that stripping leaves behind.
package ehframe

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"
	"sort"
	"strings"

	"keyhole/emu/image"
)

// Function is a range of link-time addresses.
type Function struct {
	Start, End uint64
	// Catches is set if the function has a handler that can end an exception.
	Catches bool
}

// Functions are sorted by start.
type Functions []Function

// At finds the function that holds addr.
func (all Functions) At(addr uint64) (Function, bool) {
	i := sort.Search(len(all), func(i int) bool { return all[i].Start > addr }) - 1
	if i < 0 || addr >= all[i].End {
		return Function{}, false
	}
	return all[i], true
}

// Read lists the functions that the unwind tables or the symbols describe.
func Read(img *image.Image) Functions {
	all := unwound(img)
	for _, s := range img.Symbols() {
		if s.Function && s.Size > 0 {
			all = append(all, Function{Start: s.Addr, End: s.Addr + s.Size})
		}
	}
	slices.SortStableFunc(all, func(a, b Function) int { return cmp.Compare(a.Start, b.Start) })
	return slices.CompactFunc(all, func(a, b Function) bool { return a.Start == b.Start })
}

const omitted = 0xff // the encoding of a pointer that is not there

// common is what a common information entry says of its functions' entries.
type common struct{ codeEncoding, handlersEncoding byte }

func unwound(img *image.Image) (all Functions) {
	commons := map[uint64]common{}
	for table := open(img); ; {
		start := table.addr
		entry := table.split(table.fixed(4))
		if len(entry.data) == 0 {
			return all
		}
		back := entry.fixed(4)
		if back == 0 {
			commons[start] = entry.common()
			continue
		}
		c := commons[start+4-back]
		f := Function{Start: entry.pointer(c.codeEncoding)}
		f.End = f.Start + entry.pointer(c.codeEncoding&0xf)
		if entry.varint() > 0 {
			f.Catches = catches(img, entry.pointer(c.handlersEncoding))
		}
		all = append(all, f)
	}
}

func open(img *image.Image) reader {
	if s := img.ELF.Section(".eh_frame"); s != nil {
		table := at(img, s.Addr)
		return table.split(s.Size)
	}
	for _, p := range img.ELF.Progs {
		if p.Type == elf.PT_GNU_EH_FRAME {
			header := at(img, p.Vaddr)
			encodings := header.split(4)
			encodings.fixed(1)
			return at(img, header.pointer(byte(encodings.fixed(1))))
		}
	}
	return at(img, 0)
}

// catches reports whether a function's handler table has types. One without only cleans up.
func catches(img *image.Image, handlers uint64) bool {
	table := at(img, handlers)
	if handlers == 0 || len(table.data) == 0 {
		return false
	}
	table.pointer(byte(table.fixed(1)))
	return table.fixed(1) != omitted
}

// reader reads zeros past its end.
type reader struct {
	file *elf.File
	data []byte
	addr uint64
}

func at(img *image.Image, addr uint64) reader {
	if addr == 0 {
		return reader{file: img.ELF}
	}
	return reader{img.ELF, img.At(addr), addr}
}

func (r *reader) split(size uint64) reader {
	size = min(size, uint64(len(r.data)))
	head := reader{r.file, r.data[:size], r.addr}
	r.data, r.addr = r.data[size:], r.addr+size
	return head
}

func (r *reader) fixed(size uint64) (value uint64) {
	for i, b := range r.split(size).data {
		if r.file.ByteOrder == binary.BigEndian {
			value = value<<8 | uint64(b)
		} else {
			value |= uint64(b) << (8 * i)
		}
	}
	return value
}

func (r *reader) varint() uint64 {
	value, size := binary.Uvarint(r.data)
	r.split(uint64(max(size, 1)))
	return value
}

func (r *reader) pointer(encoding byte) (value uint64) {
	const relative = 0x10
	addr := r.addr
	switch encoding & 0xf {
	case 0:
		value = r.fixed(4 * uint64(r.file.Class))
	case 1, 9:
		value = r.varint()
	case 2, 10:
		value = r.fixed(2)
	case 3:
		value = r.fixed(4)
	case 11:
		value = uint64(int32(r.fixed(4)))
	case 4, 12:
		value = r.fixed(8)
	}
	if value != 0 && encoding&0x70 == relative {
		value += addr
	}
	return value
}

func (r *reader) common() common {
	c := common{handlersEncoding: omitted}
	r.fixed(1)
	letters := string(r.split(uint64(bytes.IndexByte(r.data, 0) + 1)).data)
	if !strings.HasPrefix(letters, "z") {
		return c
	}
	for range 4 { // two alignments, the return register, and the size of what follows
		r.varint()
	}
	for _, letter := range letters {
		switch letter {
		case 'P':
			r.pointer(byte(r.fixed(1)))
		case 'L':
			c.handlersEncoding = byte(r.fixed(1))
		case 'R':
			c.codeEncoding = byte(r.fixed(1))
		}
	}
	return c
}
