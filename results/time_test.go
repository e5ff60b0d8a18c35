package results

import "testing"

// The ranks are those of the published tables of the sign test.
func TestMedianIntervals(t *testing.T) {
	for n, rank := range map[int]float64{5: 0, 6: 1, 8: 1, 9: 2, 12: 3, 20: 6, 100: 40, 1000: 469} {
		var samples []float64
		for i := range n {
			samples = append(samples, float64(n-i))
		}
		m := medianOf(samples)
		if m.value != float64(n+1)/2 || m.low != rank || m.bounded != (rank > 0) || m.bounded && m.high != float64(n+1)-rank {
			t.Errorf("%d samples gave %+v", n, m)
		}
	}
}
