package leak

import (
	"math/bits"
	"slices"
	"strings"

	"keyhole/emu"
	"keyhole/emu/taint"
)

// write is what one instruction did to one block. It is valid only during its callback.
type write struct {
	site          *site  // nil unless the block received secret bytes
	firstSecret   uint64 // the address of one of those
	addr, step    uint64
	before, after []byte
	instr         *emu.Instr // nil for the kernel
	leftSecret    bool       // the block has secret bytes after it
	overSecret    bool       // it replaced secret bytes
}

// splitter turns a tracker's stores into writes.
type splitter struct {
	sites
	tracker   *taint.Tracker
	arch      *emu.Arch
	blockSize uint64
	emit      func(*write)

	// A store is at most 16 bytes, so one instruction may fill a larger block
	// in pieces. No observer sees between them, so the last write waits here.
	last    write
	waiting bool
	saved   []byte // the registers at the last interrupt
}

func newSplitter(arch *emu.Arch, blockSize int, options taint.Options) *splitter {
	return &splitter{tracker: taint.New(arch, options), arch: arch, blockSize: uint64(blockSize),
		last: write{before: make([]byte, blockSize), after: make([]byte, blockSize)}}
}

func (p *splitter) store(s *taint.Store) {
	const largestStore = 16
	w := &p.last
	for done := 0; done < s.Size; {
		addr := s.Addr + uint64(done)
		block := addr &^ (p.blockSize - 1)
		size := min(s.Size-done, int(block+p.blockSize-addr))
		continues := p.waiting && w.addr == block && w.step == s.Step && w.instr == s.Instr
		if !continues {
			p.flush()
			w.site, w.addr, w.step, w.instr, w.overSecret = nil, block, s.Step, s.Instr, false
			copy(w.before, p.tracker.Bytes(block))
			copy(w.before[addr-block:], s.Old[done:done+size])
		}
		copy(w.after, p.tracker.Bytes(block))
		w.overSecret = w.overSecret || s.Was>>done&emu.LowBytes(size) != 0
		w.leftSecret = p.holdsSecret(block)
		if secret := s.Secret >> done & emu.LowBytes(size); secret != 0 {
			if w.firstSecret = addr + uint64(bits.TrailingZeros16(uint16(secret))); s.Instr != nil {
				w.site = p.of(s.Instr)
			} else {
				w.site = p.ofKernel()
			}
		}
		if p.waiting = true; p.blockSize <= largestStore {
			p.flush()
		}
		done += size
	}
}

func (p *splitter) holdsSecret(block uint64) bool {
	for done := uint64(0); done < p.blockSize; done += 16 {
		if p.tracker.Taint(block+done, int(min(16, p.blockSize))) != 0 {
			return true
		}
	}
	return false
}

func (p *splitter) flush() {
	if p.waiting {
		p.waiting = false
		p.emit(&p.last)
	}
}

const (
	interruptLabel = "interrupt"
	// saveArea is where the modelled kernel keeps registers. No guest can map it.
	saveArea = 0xffff_8000_0000_0000
)

// layOut gives each register its offset in the save area.
func layOut(arch *emu.Arch, visit func(r emu.Register, offset int)) {
	offset := 0
	for _, r := range arch.Registers {
		offset = (offset + r.Size - 1) / r.Size * r.Size
		visit(r, offset)
		offset += r.Size
	}
}

// interrupt puts the registers in the event stream, in a note that has no other effect.
func interrupt(m *emu.Machine) {
	var data []byte
	layOut(m.Arch, func(r emu.Register, offset int) {
		value := m.WideReg(r.ID)
		data = append(append(data, make([]byte, offset-len(data))...), value[:r.Size]...)
	})
	m.Note(emu.Note{Kind: emu.NoteFill, Cell: emu.NoCell, Label: interruptLabel, Data: data})
}

// note turns an interrupt into a write to each block of the save area.
func (p *splitter) note(n *emu.Note) {
	if n.Kind != emu.NoteFill || n.Label != interruptLabel {
		return
	}
	p.flush()
	size := int(p.blockSize)
	blocks := (len(n.Data) + size - 1) / size
	names, secret := make([][]string, blocks), make([]bool, blocks)
	layOut(p.arch, func(r emu.Register, offset int) {
		for at := range r.Size {
			i := (offset + at) / size
			names[i] = append(names[i], r.Name)
			secret[i] = secret[i] || p.tracker.Cell(r.Cell)>>at&1 != 0
		}
	})
	before, after := make([]byte, blocks*size), make([]byte, blocks*size)
	copy(before, p.saved)
	copy(after, n.Data)
	for i := range blocks {
		w := write{addr: saveArea + uint64(i*size), step: p.tracker.Step(),
			before: before[i*size:][:size], after: after[i*size:][:size]}
		if secret[i] {
			w.site = p.named(siteKey{module: kernel, name: "saved " + strings.Join(slices.Compact(names[i]), ", ")})
		}
		p.emit(&w)
	}
	p.saved = after
}
