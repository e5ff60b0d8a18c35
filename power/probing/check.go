package probing

import (
	"context"
	"fmt"
	"slices"
)

// A Verdict is the outcome of an exact check.
type Verdict struct {
	Wires int      // distinct values that can be probed
	Sets  int      // sets of wires decided
	Leak  []string // the places of a smallest set that leaks; nil if none does
}

// Secure reports whether no set leaks.
func (v Verdict) Secure() bool { return v.Leak == nil }

// Check decides every set of up to probes wires, each together with the public
// values, and stops at the first that depends on the secrets. If the public
// values do so alone, Leak is empty but not nil.
func (c *Circuit) Check(ctx context.Context, probes int) (Verdict, error) {
	if probes < 1 {
		return Verdict{}, fmt.Errorf("a check needs at least 1 probe, not %d", probes)
	}
	s := search{circuit: c, wires: c.distinctWires()}
	s.verdict.Wires = len(s.wires)
	for size := 0; size <= min(probes, len(s.wires)) && s.verdict.Secure(); size++ {
		if err := s.extend(ctx, nil, 0, size); err != nil {
			return Verdict{}, err
		}
	}
	return s.verdict, nil
}

func (c *Circuit) distinctWires() (wires []*wire) {
	seen := map[string]bool{}
	for i := range c.wires {
		if key := fmt.Sprint(c.wires[i].value); !seen[key] {
			seen[key] = true
			wires = append(wires, &c.wires[i])
		}
	}
	return wires
}

type search struct {
	circuit *Circuit
	wires   []*wire
	rows    []poly
	verdict Verdict
}

// extend tries every way to add missing wires, from index from on, to the set.
func (s *search) extend(ctx context.Context, set []*wire, from, missing int) error {
	if missing == 0 {
		return s.decide(set)
	}
	set = slices.Grow(set, missing)
	for i := from; i < len(s.wires) && s.verdict.Secure(); i++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.extend(ctx, append(set, s.wires[i]), i+1, missing-1); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) decide(set []*wire) error {
	s.rows = append(s.rows[:0], s.circuit.public...)
	for _, w := range set {
		s.rows = append(s.rows, w.value...)
	}
	s.verdict.Sets++
	leaks, err := s.circuit.depends(s.rows)
	if leaks {
		s.verdict.Leak = make([]string, len(set))
		for i, w := range set {
			s.verdict.Leak[i] = w.place
		}
	}
	return err
}
