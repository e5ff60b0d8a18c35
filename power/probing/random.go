package probing

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
)

// An Estimate is a failure rate in the random probing model.
type Estimate struct {
	P                float64 // the probability that one wire leaks
	Wires            int     // with the copies that fan-out needs
	Trials, Failures int
	Rate             float64
	Low, High        float64 // Wilson's 95% interval for Rate
}

// FailureRate lets each wire leak with probability p, and counts the trials in
// which the leaked and public values together depend on the secrets. Each trial
// is decided exactly. A value used k times is 2k-1 wires, the tree that copies
// it; pairs are not wires.
func (c *Circuit) FailureRate(ctx context.Context, p float64, trials int, seed uint64) (Estimate, error) {
	if !(p >= 0 && p <= 1) {
		return Estimate{}, fmt.Errorf("the leak probability must be from 0 to 1, not %v", p)
	}
	if trials < 1 {
		return Estimate{}, fmt.Errorf("an estimate needs at least 1 trial, not %d", trials)
	}
	e := Estimate{P: p, Trials: trials}
	chance := make([]float64, len(c.wires))
	for i, w := range c.wires {
		if !w.pair {
			copies := max(1, 2*w.uses-1)
			e.Wires += copies
			chance[i] = 1 - math.Pow(1-p, float64(copies))
		}
	}
	rng := rand.New(rand.NewPCG(seed, 0))
	var rows []poly
	for range trials {
		if err := ctx.Err(); err != nil {
			return Estimate{}, err
		}
		rows = append(rows[:0], c.public...)
		for i, w := range c.wires {
			if rng.Float64() < chance[i] {
				rows = append(rows, w.value...)
			}
		}
		failed, err := c.depends(rows)
		if err != nil {
			return Estimate{}, err
		}
		if failed {
			e.Failures++
		}
	}
	e.Rate = float64(e.Failures) / float64(trials)
	e.Low, e.High = wilson(e.Rate, float64(trials))
	return e, nil
}

func wilson(rate, n float64) (low, high float64) {
	const z = 1.959963984540054
	centre, scale := rate+z*z/(2*n), 1+z*z/n
	spread := z * math.Sqrt(rate*(1-rate)/n+z*z/(4*n*n))
	return min(max((centre-spread)/scale, 0), rate), max(min((centre+spread)/scale, 1), rate)
}
