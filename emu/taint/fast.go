package taint

import (
	"encoding/binary"

	"keyhole/emu"
	"keyhole/emu/unicorn"
)

// run is runPlainly for a tracker without origins or an observer of loads, with the usual cases in line.
func (t *Tracker) run(p *program, events []emu.Event) []emu.Event {
	ops := p.ops
	for i := range ops {
		o := &ops[i]
		v := t.cells[o.a]&o.fromA | t.cells[o.b]&o.fromB
		switch {
		case o.kind == emu.Copy:
			v = o.compute(v)
		case o.kind == emu.Load && v == 0 && o.isNext(events, unicorn.EventLoad):
			addr := events[0].Addr
			page := t.page(addr)
			if v = page.taintAt(addr%emu.PageSize, int(o.arg)); t.bigEndian {
				v = t.inMemoryOrder(v, int(o.arg))
			}
			if o.keepsValue {
				t.loaded = [16]byte(page.data[addr%emu.PageSize:])
			}
			events = events[1+o.arg>>4:]
		case o.kind == emu.Store && !t.bigEndian && o.isNext(events, unicorn.EventStore):
			t.storeWithinPage(p.block, o, v, events)
			events = events[1+o.arg>>4:]
			continue
		case o.kind >= emu.Address && v == 0:
			continue
		case o.kind <= emu.Permute:
			if v == o.fromA|o.fromB {
				v = o.fully
			} else if v != 0 {
				v = o.spread(v)
			}
		default:
			var writes bool
			if v, events, writes = t.apply(p.block, o, v, events); !writes {
				continue
			}
		}
		t.cells[o.dst] = t.cells[o.dst]&o.keep | v&o.set
	}
	return events
}

// isNext reports whether the events begin with this op's access, within a page, in one piece or two of eight bytes.
func (o *op) isNext(events []emu.Event, kind unicorn.EventKind) bool {
	if len(events) < 2 {
		return false
	}
	e := &events[0]
	return e.PC == o.pc && e.Kind == kind && e.Addr%emu.PageSize <= emu.PageSize-16 &&
		(e.Size == uint8(o.arg) || o.arg == 16 && e.Size == 8 && events[1].Addr == e.Addr+8 && events[1].PC == o.pc)
}

func (t *Tracker) storeWithinPage(block *emu.Block, o *op, secret emu.Bytes, events []emu.Event) {
	order, s := binary.LittleEndian, &t.store
	addr, size := events[0].Addr, int(o.arg)
	page, offset := t.page(addr), addr%emu.PageSize
	data := (*[16]byte)(page.data[offset:])
	s.Instr, s.Step, s.Addr, s.Size = block.Instrs[o.index], t.step+uint64(o.index), addr, size
	s.Secret, s.Was = secret&o.fully, page.taintAt(offset, size)
	low, high := order.Uint64(data[:]), order.Uint64(data[8:])
	order.PutUint64(s.Old[:], low)
	order.PutUint64(s.Old[8:], high)
	if size == 16 {
		order.PutUint64(data[:], events[0].Value)
		order.PutUint64(data[8:], events[1].Value)
	} else {
		written := ^uint64(0) >> ((64 - 8*size) & 63)
		order.PutUint64(data[:], low&^written|events[0].Value&written)
	}
	if s.Secret != s.Was {
		page.setTaint(offset, size, secret)
	}
	if t.Observer.Store != nil {
		t.Observer.Store(s)
	}
}
