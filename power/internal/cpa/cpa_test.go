package cpa

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os/exec"
	"testing"

	"keyhole/power/internal/moments"
)

func TestSbox(t *testing.T) {
	if s := sbox(); s[0] != 0x63 || s[1] != 0x7c || s[0x53] != 0xed || s[0xff] != 0x16 {
		t.Errorf("not FIPS 197's: %x", s)
	}
}

const scipy = `
import json, sys, numpy as np
from scipy.stats import pearsonr
traces, known, h = [np.array(x) for x in json.load(sys.stdin)]
c = traces - traces.mean(0)
pairs = np.hstack([c[:, :-d] * c[:, d:] for d in (1, 2)])
json.dump([[max(abs(pearsonr(h[known ^ k], x)[0]) for x in points.T) for k in range(256)] for points in (traces, pairs)], sys.stdout)
`

func TestAgainstSciPy(t *testing.T) {
	r, h := rand.New(rand.NewPCG(1, 2)), SboxWeight()
	var traces [][]int16
	var known []int
	for range 300 {
		v := r.IntN(256)
		known, traces = append(known, v), append(traces, []int16{int16(r.IntN(99)), int16(3000 + r.IntN(5) + int(h[v^7])), int16(-r.IntN(9))})
	}
	input, _ := json.Marshal([]any{traces, known, h})
	python := exec.CommandContext(t.Context(), "/usr/bin/python3", "-c", scipy)
	python.Stdin = bytes.NewReader(input)
	output, err := python.Output()
	var want [2][256]float64
	if err != nil || json.Unmarshal(output, &want) != nil {
		t.Fatalf("SciPy (python3-scipy): %v", err)
	}
	for order, window := range []int{0, 2} {
		attack, all := New(Shape{3, window}), moments.New(moments.Shape{Samples: 3, Order: 1, Window: window})
		for i, trace := range traces {
			attack.Add(trace, byte(known[i]))
			all.Add(traces[i:i+1], new(moments.Scratch))
		}
		for k, peak := range attack.Peaks(&h, 3, all.Deviations()) {
			if !(math.Abs(peak.Correlation-want[order][k]) < 1e-9) {
				t.Fatalf("order %d, guess %d: %v, SciPy has %v", order+1, k, peak.Correlation, want[order][k])
			}
		}
	}
}
