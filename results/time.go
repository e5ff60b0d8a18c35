package results

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// Time holds the wall times of whole processes on the host's CPU. The programs
// ran in turn, so the samples with one index met the same load.
type Time struct {
	Seconds []float64 `json:"seconds"`
	// Under a defence, Original is the undefended program. Baseline is that program held
	// to the CPU features of the defended one, if the defence takes some away.
	Original []float64 `json:"original,omitempty"`
	Baseline []float64 `json:"baseline,omitempty"`
	// OtherLoad is how many cores other processes kept busy meanwhile.
	OtherLoad float64 `json:"other_load"`
}

// BusyLoad is the OtherLoad from which a timing deserves a warning.
const BusyLoad = 0.5

// A median comes with an interval that assumes nothing of the distribution.
type median struct {
	value, low, high float64
	bounded          bool // five samples are too few for 95%
}

func medianOf(samples []float64) median {
	sorted, n := slices.Sorted(slices.Values(samples)), len(samples)
	if n == 0 {
		return median{}
	}
	m := median{value: (sorted[(n-1)/2] + sorted[n/2]) / 2}
	// The number of samples below the true median is binomial.
	exactly := math.Ldexp(1, -n)
	for k, tail := 0, exactly; 2*tail <= 0.05; k++ {
		m.low, m.high, m.bounded = sorted[k], sorted[n-1-k], true
		exactly *= float64(n-k) / float64(k+1)
		tail += exactly
	}
	return m
}

func (m median) metrics(name string, kind Kind) []Metric {
	if !m.bounded {
		return []Metric{{name, m.value, kind}}
	}
	return []Metric{{name, m.value, kind}, {name + "_low", m.low, kind}, {name + "_high", m.high, kind}}
}

func (m median) text(unit string) string {
	if !m.bounded {
		return fmt.Sprintf("%.3g%s", m.value, unit)
	}
	return fmt.Sprintf("%.3g%s (95%%: %.3g to %.3g)", m.value, unit, m.low, m.high)
}

func (t *Time) over(base []float64) median {
	ratios := make([]float64, min(len(t.Seconds), len(base)))
	for i := range ratios {
		ratios[i] = t.Seconds[i] / base[i]
	}
	return medianOf(ratios)
}

func (t *Time) slowdown() median {
	if t.Baseline != nil {
		return t.over(t.Baseline)
	}
	return t.over(t.Original)
}

// Metrics implements Section.
func (t *Time) Metrics() []Metric {
	metrics := medianOf(t.Seconds).metrics("time.seconds", NativeTime)
	if t.Original != nil {
		metrics = append(metrics, t.slowdown().metrics("time.slowdown", NativeRatio)...)
		metrics = append(metrics, t.over(t.Original).metrics("time.slowdown_free", NativeRatio)...)
	}
	return append(metrics, Metric{"time.other_load", t.OtherLoad, NativeRatio})
}

// WriteText implements Section.
func (t *Time) WriteText(w io.Writer, _ bool) error {
	var b strings.Builder
	fmt.Fprintf(&b, "Native time, the median of %d runs: %s\n", len(t.Seconds), medianOf(t.Seconds).text(" s"))
	if t.Baseline != nil {
		fmt.Fprintf(&b, "Against the original with the same CPU features: %s\n", t.slowdown().text("x"))
	}
	if t.Original != nil {
		fmt.Fprintf(&b, "Against the original running freely: %s\n", t.over(t.Original).text("x"))
	}
	if t.OtherLoad >= BusyLoad {
		fmt.Fprintf(&b, "warning: other processes kept %.1f cores busy\n", t.OtherLoad)
	}
	_, err := io.WriteString(w, b.String())
	return err
}
