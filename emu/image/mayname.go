package image

import (
	"bytes"
	"debug/elf"
	"slices"
)

// MayName is false if no symbol's name contains part. It is much quicker than the first Lookup.
func (img *Image) MayName(part string) bool {
	if hasString(img.ELF, part) {
		return true
	}
	table := img.ELF.SectionByType(elf.SHT_SYMTAB)
	return (table == nil || table.Size <= table.Entsize) && img.debug() != nil && hasString(img.debug(), part)
}

func hasString(file *elf.File, part string) bool {
	return len(file.Sections) == 0 || slices.ContainsFunc(file.Sections, func(s *elf.Section) bool {
		if s.Type != elf.SHT_STRTAB {
			return false
		}
		data, err := s.Data()
		return err != nil || bytes.Contains(data, []byte(part))
	})
}
