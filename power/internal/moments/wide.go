package moments

import "math/bits"

// wide is a signed integer of 128 bits. Its arithmetic wraps, so only a final result needs to fit.
type wide struct{ lo, hi uint64 }

func widen(x int64) wide { return wide{uint64(x), uint64(x >> 63)} }

func (a wide) plus(b wide) wide {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return wide{lo, a.hi + b.hi + carry}
}

func (a *wide) add(x int64) { *a = a.plus(widen(x)) }

func (a wide) times(x int64) wide {
	hi, lo := bits.Mul64(a.lo, uint64(x))
	return wide{lo, hi + a.hi*uint64(x) + a.lo*uint64(x>>63)}
}

func (a wide) float() float64 {
	if a.hi == uint64(int64(a.lo)>>63) {
		return float64(int64(a.lo))
	}
	return float64(int64(a.hi))*0x1p64 + float64(a.lo)
}

// shift turns the sums of w·x^k, for k from 0, into those of w·(x-c)^k.
func shift(sums []wide, c int64) {
	for first := 1; first < len(sums); first++ {
		for k := len(sums) - 1; k >= first; k-- {
			sums[k] = sums[k].plus(sums[k-1].times(-c))
		}
	}
}

// shiftFloat is shift for a fraction.
func shiftFloat(sums []float64, c float64) {
	for first := 1; first < len(sums); first++ {
		for k := len(sums) - 1; k >= first; k-- {
			sums[k] -= float64(c * sums[k-1]) // the conversion forbids fusing, which would differ between hosts
		}
	}
}
