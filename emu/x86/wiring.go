package x86

import (
	"math/bits"

	"keyhole/emu"
)

// wiring says which bytes of a result each byte of a source reaches.
type wiring [16]emu.Bytes

// of applies a wiring to a source, with the cheapest op that says the same.
func (w wiring) of(v value) flow {
	var used, reached emu.Bytes
	shift := 0
	for i, to := range w {
		if to != 0 && v.bytes>>i&1 != 0 {
			used, reached, shift = used|1<<i, reached|to, bits.TrailingZeros16(uint16(to))-i
		}
	}
	t := term{a: v.only(used), set: reached}
	switch {
	case t.a.public():
		return nil
	case w.isShift(used, reached, 1, shift):
		t.op, t.arg = emu.Copy, int8(shift)
	case w.isShift(used, reached, 3, shift):
		t.op, t.arg = emu.Smear, int8(shift)
	default:
		t.op, t.table = emu.Permute, &emu.Table{Reaches: w}
	}
	return flow{t}
}

func (w wiring) isShift(used, reached emu.Bytes, pattern uint64, shift int) bool {
	for i, to := range w {
		if used>>i&1 != 0 && emu.Bytes(pattern<<(16+i+shift)>>16)&reached != to {
			return false
		}
	}
	return true
}

// nowhere is the origin of an element that is a constant.
const nowhere = -1

// gathered is a result of count elements of width bytes, whose element i is element from(i) of
// the sources laid end to end. Each source is taken to have count elements.
func gathered(count, width int, from func(i int) int, sources ...value) (f flow) {
	var wirings [2]wiring
	for i := range count {
		if origin := from(i); origin >= 0 && origin < count*len(sources) {
			for k := range width {
				wirings[origin/count][origin%count*width+k] |= 1 << (i*width + k)
			}
		}
	}
	for i, v := range sources {
		f = f.and(wirings[i].of(v))
	}
	return f
}

// bitsFrom is a result of size bytes whose bit i is bit from(i) of a source, or a constant if it has no such bit.
func bitsFrom(size int, v value, from func(i int) int) flow {
	var w wiring
	for i := range 8 * size {
		if origin := from(i); origin >= 0 && origin < 8*size {
			w[origin/8] |= 1 << (i / 8)
		}
	}
	return w.of(v)
}

// extended widens count elements of a source from one width to another.
func extended(v value, count, from, to int, signed bool) flow {
	var w wiring
	for i := range count {
		for k := range from {
			w[i*from+k] = 1 << (i*to + k)
		}
		if signed {
			w[i*from+from-1] |= emu.LowBytes(to) &^ emu.LowBytes(from) << (i * to)
		}
	}
	return w.of(v)
}

// narrowed makes each element of a source, of one width, reach all of an element of another, from byte at on.
func narrowed(v value, from, to, at int) flow {
	var w wiring
	for i := range w {
		w[i] = emu.LowBytes(to) << (at + i/from*to)
	}
	return w.of(v)
}
