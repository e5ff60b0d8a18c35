package probing

import (
	"cmp"
	"math/bits"
	"slices"
)

const maxVariables = 128

// A vars is a set of one-bit variables, or the monomial that is their product.
type vars struct{ lo, hi uint64 }

func variable(i int) vars {
	if i < 64 {
		return vars{lo: 1 << i}
	}
	return vars{hi: 1 << (i - 64)}
}

func (a vars) union(b vars) vars   { return vars{a.lo | b.lo, a.hi | b.hi} }
func (a vars) without(b vars) vars { return vars{a.lo &^ b.lo, a.hi &^ b.hi} }
func (a vars) empty() bool         { return a == vars{} }
func (a vars) contains(b vars) bool {
	return b.without(a).empty()
}
func (a vars) count() int { return bits.OnesCount64(a.lo) + bits.OnesCount64(a.hi) }

func (a vars) first() vars {
	if a.lo != 0 {
		return vars{lo: a.lo & -a.lo}
	}
	return vars{hi: a.hi & -a.hi}
}

func (a vars) last() vars {
	if a.hi != 0 {
		return variable(63 + bits.Len64(a.hi))
	}
	return variable(bits.Len64(a.lo) - 1)
}

// subsets yields every subset of a, that is, every assignment to it.
func (a vars) subsets(yield func(vars) bool) {
	for s := (vars{}); yield(s) && s != a; {
		lo, borrow := bits.Sub64(s.lo, a.lo, 0)
		s = vars{lo & a.lo, (s.hi - a.hi - borrow) & a.hi}
	}
}

func compareVars(a, b vars) int {
	if a.hi != b.hi {
		return cmp.Compare(a.hi, b.hi)
	}
	return cmp.Compare(a.lo, b.lo)
}

// A poly is a Boolean function in algebraic normal form: a sorted sum of
// distinct monomials. It is never changed once made.
type poly []vars

var one = poly{{}}

// sum sorts monomials in place and cancels equal pairs.
func sum(monomials []vars) poly {
	slices.SortFunc(monomials, compareVars)
	p := monomials[:0]
	for _, m := range monomials {
		if len(p) > 0 && p[len(p)-1] == m {
			p = p[:len(p)-1]
		} else {
			p = append(p, m)
		}
	}
	return p
}

func (p poly) plus(q poly) poly {
	r := make(poly, 0, len(p)+len(q))
	for len(p) > 0 && len(q) > 0 {
		switch compareVars(p[0], q[0]) {
		case -1:
			r, p = append(r, p[0]), p[1:]
		case 1:
			r, q = append(r, q[0]), q[1:]
		default:
			p, q = p[1:], q[1:]
		}
	}
	return append(append(r, p...), q...)
}

func (p poly) times(q poly) poly {
	r := make([]vars, 0, len(p)*len(q))
	for _, a := range p {
		for _, b := range q {
			r = append(r, a.union(b))
		}
	}
	return sum(r)
}

func (p poly) has(monomial vars) bool {
	_, found := slices.BinarySearchFunc(p, monomial, compareVars)
	return found
}

// split returns g and h, free of the variable v, such that p = v g + h.
func (p poly) split(v vars) (g, h poly) {
	for _, m := range p {
		if m.contains(v) {
			g = append(g, m.without(v))
		} else {
			h = append(h, m)
		}
	}
	return g, h
}

func (p poly) substitute(v vars, q poly) poly {
	g, h := p.split(v)
	return g.times(q).plus(h)
}

// fix sets the variables in ones to 1, and the rest of those in all to 0.
func (p poly) fix(all, ones vars) poly {
	zeros := all.without(ones)
	r := make([]vars, 0, len(p))
	for _, m := range p {
		if m.without(zeros) == m {
			r = append(r, m.without(ones))
		}
	}
	return sum(r)
}

func (p poly) at(ones vars) (bit uint) {
	for _, m := range p {
		if ones.contains(m) {
			bit ^= 1
		}
	}
	return bit
}

// support returns the variables of the rows, and those of them that are never
// part of a product.
func support(rows ...poly) (all, linear vars) {
	var multiplied vars
	for _, p := range rows {
		for _, m := range p {
			all = all.union(m)
			if m != m.first() {
				multiplied = multiplied.union(m)
			}
		}
	}
	return all, all.without(multiplied)
}
