package cycles

import "math/bits"

// A cache replaces the line that was used least recently.
type cache struct {
	lines     []uint32 // 1 + the line's number, set by set, the most recent first
	ways      int
	lineShift int
	setMask   uint32
}

func newCache(size, ways, line int) cache {
	return cache{make([]uint32, size/line), ways, bits.TrailingZeros(uint(line)), uint32(size/line/ways - 1)}
}

// access reports a hit. A miss brings the line in if allocate is set.
func (c *cache) access(addr uint32, allocate bool) bool {
	if len(c.lines) == 0 {
		return false
	}
	line := addr >> c.lineShift
	set := c.lines[int(line&c.setMask)*c.ways:][:c.ways]
	way := 0
	for way < len(set)-1 && set[way] != line+1 {
		way++
	}
	hit := set[way] == line+1
	if hit || allocate {
		for ; way > 0; way-- {
			set[way] = set[way-1]
		}
		set[0] = line + 1
	}
	return hit
}
