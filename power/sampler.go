package power

import (
	"math"
	"math/bits"
	"slices"

	"keyhole/emu"
)

// A sampler turns the signals of one run into a trace, for as long as they follow the layout.
type sampler struct {
	*layout
	previous uint64 // the bits of the previous value that count
	steps    int
	trace    []int16
	seen     int // signals that were as in the layout
	taken    int
	astray   bool
}

func (s *sampler) take(signals []emu.Signal) {
	if s.astray {
		return
	}
	expected, same := s.tags[s.seen:], 0
	for same < len(signals) && same < len(expected) && signals[same].Tag == expected[same] {
		same++
	}
	taken := s.taken
	for _, index := range s.samples[taken:] {
		at := int(index) - s.seen
		if at >= same {
			break
		}
		s.trace[taken] = int16(s.steps * bits.OnesCount64(signals[at].Value^signals[at].Previous&s.previous))
		taken++
	}
	s.taken, s.seen, s.astray = taken, s.seen+same, same < len(signals)
}

func integrate(trace []int16, width int) {
	var sum int16
	for _, x := range trace[max(0, len(trace)-width):] {
		sum += x
	}
	for i, x := range slices.Backward(trace) {
		if trace[i], sum = sum, sum-x; i >= width {
			sum += trace[i-width]
		}
	}
}

// noise holds the quantiles of a normal distribution, in a sample's steps. They reach
// 4.3 deviations. Looking one up takes a tenth of the time of drawing a normal number.
type noise [1 << 16]int16

func newNoise(deviation float64) *noise {
	n := new(noise)
	for i := range n {
		n[i] = int16(math.Round(deviation * math.Sqrt2 * math.Erfinv((2*float64(i)+1)/float64(len(n))-1)))
	}
	return n
}

func (n *noise) add(trace []int16, r *stream) {
	var random uint64
	for i := range trace {
		if random >>= 16; i%4 == 0 {
			random = r.source.Uint64()
		}
		trace[i] += n[uint16(random)]
	}
}
