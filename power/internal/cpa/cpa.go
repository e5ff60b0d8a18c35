// Package cpa is correlation power analysis on bytes of a key. It is blind: it gets traces and known inputs alone.
package cpa

import (
	"math"
	"math/bits"
)

// A Hypothesis gives the expected leakage for each value of a known byte XOR its key byte.
type Hypothesis [256]float64

// SboxWeight expects the Hamming weight of the AES S-box's output.
func SboxWeight() (h Hypothesis) {
	for x, y := range sbox() {
		h[x] = float64(bits.OnesCount8(y))
	}
	return h
}

// SboxDistance expects the output of the AES S-box to overwrite its input.
func SboxDistance() (h Hypothesis) {
	for x, y := range sbox() {
		h[x] = float64(bits.OnesCount8(y ^ byte(x)))
	}
	return h
}

// sbox follows FIPS 197: an inverse in GF(256), by powers of 3, and an affine map.
func sbox() (s [256]byte) {
	var powers [255]byte
	for i, x := 0, byte(1); i < len(powers); i, x = i+1, x^x<<1^x>>7*0x1b {
		powers[i] = x
	}
	s[0] = 0x63
	for i, x := range powers {
		y := powers[(255-i)%255]
		s[x] = y ^ bits.RotateLeft8(y, 1) ^ bits.RotateLeft8(y, 2) ^ bits.RotateLeft8(y, 3) ^ bits.RotateLeft8(y, 4) ^ 0x63
	}
	return s
}

// Shape says what is attacked.
type Shape struct {
	Samples int
	Window  int // 0 for the first order; else each sample is multiplied with this many that follow it
}

// Bytes is the size of an Attack of this shape.
func (s Shape) Bytes() int { return 8 * (256 + 2) * s.Samples * (1 + s.Window) }

// An Attack on one byte sums traces by the value of the known byte. The sums are
// exact, and their size does not grow with the number of traces.
type Attack struct {
	Shape
	counts  [256]int64
	classes []int64 // for each value, and each sample: x, then xy for its pairs
}

// New starts an attack.
func New(s Shape) *Attack {
	return &Attack{Shape: s, classes: make([]int64, 256*s.Samples*(1+s.Window))}
}

func (a *Attack) class(value int) []int64 {
	size := a.Samples * (1 + a.Window)
	return a.classes[value*size:][:size]
}

// Add takes in a trace and its known byte.
func (a *Attack) Add(trace []int16, known byte) {
	a.counts[known]++
	sums := a.class(int(known))
	trace = trace[:a.Samples]
	for i, x := range trace {
		sums[i] += int64(x)
	}
	for d := 1; d <= min(a.Window, a.Samples); d++ {
		products := sums[d*a.Samples:]
		for i, y := range trace[d:] {
			products[i] += int64(trace[i]) * int64(y)
		}
	}
}

// A Peak is the strongest correlation of one guess, and where it is.
type Peak struct {
	Correlation      float64 // its magnitude
	Sample, Distance int
}

// Peaks correlates every guess with the first samples of the traces, or with the centred products of their pairs.
// The deviation of each, over the same traces, comes from the caller, since all bytes share it.
func (a *Attack) Peaks(h *Hypothesis, samples int, deviation func(sample, distance int) float64) (peaks [256]Peak) {
	var n float64
	for _, count := range a.counts {
		n += float64(count)
	}
	scale, spectrum := a.scales(h, n), [256]float64(*h)
	transform(&spectrum)
	for d := min(a.Window, 1); d <= a.Window; d++ {
		for i := range samples - d {
			sigma := deviation(i, d)
			if sigma == 0 {
				continue
			}
			// The covariances of all guesses are one convolution over XOR.
			sums := a.centred(i, d, n)
			transform(&sums)
			for k := range sums {
				sums[k] *= spectrum[k]
			}
			transform(&sums)
			for k, covariance := range &sums {
				if r := math.Abs(covariance) * scale[k] / sigma; r > peaks[k].Correlation {
					peaks[k] = Peak{r, i, d}
				}
			}
		}
	}
	return peaks
}

// scales turn what two transforms leave of each guess's covariance into a correlation with a unit deviation.
func (a *Attack) scales(h *Hypothesis, n float64) (scale [256]float64) {
	for k := range scale {
		var sum, squares float64
		for v, count := range a.counts {
			sum, squares = sum+float64(count)*h[v^k], squares+float64(count)*h[v^k]*h[v^k]
		}
		if spread := n*squares - sum*sum; spread > 0 {
			scale[k] = 1 / (256 * math.Sqrt(spread))
		}
	}
	return scale
}

// centred gives each class's sum of a sample, or of a pair's centred product, less its share of the total.
func (a *Attack) centred(i, distance int, n float64) (sums [256]float64) {
	column := func(at int) (values [256]float64, mean float64) {
		for v := range values {
			values[v] = float64(a.class(v)[at])
			mean += values[v]
		}
		return values, mean / n
	}
	sums, mean := column(distance*a.Samples + i)
	if distance > 0 {
		x, meanX := column(i)
		y, meanY := column(i + distance)
		for v := range sums {
			sums[v] -= meanY*x[v] + meanX*y[v]
		}
		mean -= 2 * meanX * meanY
	}
	for v, count := range a.counts {
		sums[v] -= float64(count) * mean
	}
	return sums
}

// transform is Walsh and Hadamard's.
func transform(x *[256]float64) {
	for half := 1; half < len(x); half *= 4 {
		for start := 0; start < len(x); start += 4 * half {
			for i := start; i < start+half; i++ {
				p, q, r, s := &x[uint8(i)], &x[uint8(i+half)], &x[uint8(i+2*half)], &x[uint8(i+3*half)]
				a, b, c, d := *p+*q, *p-*q, *r+*s, *r-*s
				*p, *q, *r, *s = a+c, b+d, a-c, b-d
			}
		}
	}
}
