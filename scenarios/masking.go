package scenarios

import (
	"context"
	"fmt"
	"slices"

	"keyhole/power"
	"keyhole/results"
	"keyhole/scenarios/guests/masking"
)

// Masking tests a masked cipher's compiled code for leakage.
type Masking struct {
	Scheme masking.Scheme `toml:"scheme" default:"pini" enum:"isw,tables,pini,common-shares,random-probing" help:"The masking scheme."`
	Cipher masking.Cipher `toml:"cipher" default:"aes-128" enum:"aes-128,skinny-64" help:"The cipher. SKINNY comes with pini alone."`
	Orders []int          `toml:"orders" min:"1" max:"8" help:"The masking orders. The default is 1 and 2. Above 2, only the first two statistical orders are tested."`
	Arch   string         `toml:"arch" default:"sparc" enum:"sparc,x86-64" help:"What to compile for; sparc is the Leon3."`
	Stage  string         `toml:"stage" default:"sbox" enum:"sbox,round,cipher" help:"How much of the cipher the first-order tests trace. Pairs of samples are tested in the first S-box."`

	Traces      int     `toml:"traces" default:"20000" min:"50" max:"1000000000" help:"The traces of each set, in the tests of single samples."`
	PairTraces  int     `toml:"pair_traces" default:"10000" min:"50" max:"1000000000" help:"The traces of each set, in the tests of pairs."`
	Window      int     `toml:"window" default:"48" min:"1" max:"65536" help:"How far apart the samples of a pair may be."`
	Noise       float64 `toml:"noise" min:"0" max:"100" help:"The standard deviation of Gaussian noise, in bits."`
	ThirdOrder  int     `toml:"third_order_traces" default:"100000" min:"0" max:"1000000000" help:"The traces of each set, in the third-order test of masking order 2. 0 leaves it out."`
	OtherModels bool    `toml:"other_models" default:"true" help:"Also test under Hamming distance and ciphertext collisions, of which nothing is claimed."`
}

func (*Masking) ownGuest() {}

func orDefault[T any](list []T, otherwise ...T) []T {
	if len(list) == 0 {
		return otherwise
	}
	return list
}

// distinct is a list of settings in order, each once.
func distinct(numbers []int) []int { return slices.Compact(slices.Sorted(slices.Values(numbers))) }

func (x *Masking) config(order int) masking.Config {
	return masking.Config{Scheme: x.Scheme, Cipher: x.Cipher, Order: order, ISA: isaOf(x.Arch)}
}

func (x *Masking) check(s *Scenario) error {
	return s.places.Blame("masking.cipher", x.config(1).Validate())
}

func (x *Masking) suite(ctx context.Context, j *job) (all suite, err error) {
	for _, order := range distinct(orDefault(x.Orders, 1, 2)) {
		j.report(fmt.Sprint("building order ", order))
		path, err := masking.Build(ctx, x.config(order))
		if err != nil {
			return nil, err
		}
		layout, _ := x.config(order).Layout() // Build has checked it
		all = append(all, x.tests(j, path, layout, order)...)
	}
	return all, nil
}

// tests fix the key and the block at zero, so that the first S-boxes get the most unusual weight.
func (x *Masking) tests(j *job, path string, layout masking.Layout, order int) suite {
	test := func(name string, claim results.Claim, traces int, prepare, function string) suiteTest {
		t := suiteTest{subject: fmt.Sprint("order-", order), name: name, claim: claim}
		t.Target, t.Traces, t.Leakage.Noise = j.ownTarget(path, function), traces, x.Noise
		t.Target.Prepare, t.Target.Inputs = []string{prepare}, []power.Input{
			{Name: masking.Key, Kind: power.Fixed, Numbers: []uint64{0}, Shares: layout.Shares},
			{Name: masking.Input, Shares: layout.Shares},
			{Name: masking.Pool, Kind: power.Masks},
		}
		return t
	}
	sbox := layout.Stages[0]
	stage := layout.Stages[slices.IndexFunc(layout.Stages, func(s masking.Stage) bool { return s.Name == x.Stage })]

	first := test("first_order", results.ClaimNoLeak, x.Traces, masking.LoadKey, stage.Both)
	first.Control = true
	second := test("second_order", results.ClaimNoLeak, x.PairTraces, masking.LoadKey, sbox.Both)
	second.Order, second.Window = 2, x.Window
	if order == 1 { // the shares meet online
		second = test("second_order", results.ClaimLeak, x.PairTraces, sbox.Prepare, sbox.Online)
		second.Window = x.Window
	}
	all := suite{first, second}
	if order == 2 && x.ThirdOrder > 0 { // a sum of samples brings three shares together
		third := test("third_order", "", x.ThirdOrder, sbox.Prepare, sbox.Online)
		third.Order, third.Leakage.Integrate = 3, 16
		all = append(all, third)
	}
	for _, model := range []power.Model{power.Distance, power.Collision} {
		if other := test(string(model), "", x.Traces, masking.LoadKey, stage.Both); x.OtherModels {
			other.Leakage.Model = model
			all = append(all, other)
		}
	}
	return all
}

func (x *Masking) run(ctx context.Context, j *job, guest subject, into *results.Stage) error {
	return x.mergeParts(ctx, j, guest, nil, into)
}

func (x *Masking) runPart(ctx context.Context, j *job, _ subject, index, count int) ([]byte, error) {
	tests, err := x.suite(ctx, j)
	if err != nil {
		return nil, err
	}
	return tests.runPart(ctx, j, index, count)
}

func (x *Masking) mergeParts(ctx context.Context, j *job, _ subject, parts [][]byte, into *results.Stage) error {
	tests, err := x.suite(ctx, j)
	if err == nil {
		into.Masking = &results.TVLASuite{Section: "masking"}
		into.Masking.Tests, err = tests.finish(ctx, j, parts)
	}
	return err
}

func (*Masking) clean(*Scenario) Expect { return Expect{"masking.failed_claims": "0"} }
