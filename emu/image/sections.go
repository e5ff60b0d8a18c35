package image

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
)

const maxUnpacked = 2 << 30

// layout holds the offsets of the fields that must be read before debug/elf may see a file.
type layout struct {
	word                int
	table, entrySize    int // in the file header; the count follows the size
	flags, offset, size int // in a section header
	headerSize          int
}

func layoutOf(data []byte) (layout, binary.ByteOrder) {
	l, order := layout{8, 40, 58, 8, 24, 32, 64}, binary.ByteOrder(binary.LittleEndian)
	if len(data) > elf.EI_DATA && elf.Class(data[elf.EI_CLASS]) == elf.ELFCLASS32 {
		l = layout{4, 32, 46, 8, 16, 20, 52}
	}
	if len(data) > elf.EI_DATA && elf.Data(data[elf.EI_DATA]) == elf.ELFDATA2MSB {
		order = binary.BigEndian
	}
	return l, order
}

// unpackedSize is how much the compressed sections claim to hold. debug/elf believes any claim.
func unpackedSize(data []byte) (total uint64) {
	l, order := layoutOf(data)
	from := func(at uint64) []byte { return data[min(at, uint64(len(data))):] }
	word := func(at uint64) uint64 {
		if len(from(at)) < l.word {
			return 0
		} else if l.word == 4 {
			return uint64(order.Uint32(from(at)))
		}
		return order.Uint64(from(at))
	}
	if len(data) < l.headerSize {
		return 0
	}
	table, step, count := word(uint64(l.table)), uint64(order.Uint16(data[l.entrySize:])), uint64(order.Uint16(data[l.entrySize+2:]))
	if count == 0 && table != 0 { // too many for the field
		count = min(word(table+uint64(l.size)), uint64(len(data))/max(step, 1))
	}
	for i := range count {
		header := table + i*step
		contents := word(header + uint64(l.offset))
		if elf.SectionFlag(word(header+uint64(l.flags)))&elf.SHF_COMPRESSED != 0 {
			total += min(word(contents+uint64(l.word)), maxUnpacked+1)
		} else if old := from(contents); len(old) >= 12 && bytes.HasPrefix(old, []byte("ZLIB")) {
			total += min(binary.BigEndian.Uint64(old[4:]), maxUnpacked+1)
		}
	}
	return total
}

func withoutSections(data []byte) []byte {
	l, _ := layoutOf(data)
	if len(data) < l.headerSize {
		return data
	}
	data = bytes.Clone(data)
	clear(data[l.table : l.table+l.word])
	clear(data[l.entrySize:l.headerSize])
	return data
}
