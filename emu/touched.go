package emu

import (
	"maps"
	"slices"
)

// Occupied lists, in order, the pages that may hold anything but zeros. Mappings can be far larger.
func (m *Machine) Occupied() []uint64 {
	pages := slices.Collect(maps.Keys(m.pages))
	for _, mapping := range m.Mappings() {
		for addr := mapping.Start; addr < min(mapping.End, mapping.Start+uint64(len(mapping.Data))); addr += PageSize {
			pages = append(pages, addr)
		}
	}
	slices.Sort(pages)
	return slices.Compact(pages)
}
