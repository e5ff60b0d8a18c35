package taint

import (
	"math/bits"
	"slices"

	"keyhole/emu"
)

// origin is a node of the graph of how taint first reached each instruction. Every
// edge is a flow that really happened, and points back in time, so there are no cycles.
type origin struct {
	instr  *emu.Instr // nil at a source
	source string
	from   *origin
}

type origins struct {
	cells   [256]*origin
	memory  map[uint64]*origin
	byInstr []*origin // by instruction id
	current *origin   // of a tainted source of the op under way
}

func newOrigins() *origins { return &origins{memory: map[uint64]*origin{}} }

func (g *origins) source(n *emu.Note) {
	node := &origin{source: n.Label}
	for i := range n.Size {
		g.memory[n.Addr+i] = node
	}
}

func (g *origins) gather(cells *cells, o *op) {
	switch {
	case cells[o.a]&o.fromA != 0:
		g.current = g.cells[o.a]
	case cells[o.b]&o.fromB != 0:
		g.current = g.cells[o.b]
	}
}

func (g *origins) loaded(addr uint64, secret emu.Bytes) {
	if secret != 0 {
		g.current = g.memory[addr+uint64(bits.TrailingZeros16(uint16(secret)))]
	}
}

func (g *origins) stored(addr uint64, size int, secret emu.Bytes, node *origin) {
	for i := range size {
		if secret>>i&1 != 0 {
			g.memory[addr+uint64(i)] = node
		}
	}
}

// through returns the node of an instruction that taint is passing.
func (g *origins) through(in *emu.Instr) *origin {
	for in.ID >= len(g.byInstr) {
		g.byInstr = append(g.byInstr, nil)
	}
	if g.byInstr[in.ID] == nil {
		g.byInstr[in.ID] = &origin{instr: in, from: g.current}
	}
	return g.byInstr[in.ID]
}

// Path tells how taint first reached an instruction: the way its secret was marked,
// and the instructions that it passed, ending with this one. It needs Options.Origins.
func (t *Tracker) Path(in *emu.Instr) (source string, path []*emu.Instr) {
	if t.origins == nil || in.ID >= len(t.origins.byInstr) {
		return "", nil
	}
	for node := t.origins.byInstr[in.ID]; node != nil; node = node.from {
		if source = node.source; node.instr != nil {
			path = append(path, node.instr)
		}
	}
	slices.Reverse(path)
	return source, path
}
