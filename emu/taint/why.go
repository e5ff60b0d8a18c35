package taint

import "keyhole/emu"

// PathOf is Path for the instruction that made a byte of memory secret. A byte that
// was itself marked has a source and no path, and a public one has neither.
func (t *Tracker) PathOf(addr uint64) (source string, path []*emu.Instr) {
	if t.origins == nil || t.Taint(addr, 1) == 0 {
		return "", nil
	}
	o := t.origins.nodes[t.origins.of(addr, 1)]
	if o.instr == nil {
		return o.source, nil
	}
	return t.Path(o.instr)
}
