package scenarios

import (
	"cmp"
	"context"
	"fmt"

	"keyhole/power"
	"keyhole/results"
)

// Power names the function whose power traces a TVLA or a CPA takes, and says how it leaks.
type Power struct {
	Function string        `toml:"function" help:"The function to trace."`
	Prepare  []string      `toml:"prepare" help:"Functions to call before each trace, with the same arguments. They are not traced."`
	Start    string        `toml:"start" help:"The program runs once, until it calls this function, and every trace begins from that state. The default is main."`
	WarmUp   bool          `toml:"warm_up" help:"Make the calls once before the snapshot, with all system calls, so that they can set up a heap or the like."`
	Inputs   []power.Input `toml:"inputs" help:"What is written before each trace: a table for each input, such as [power.inputs.key]."`
	MasksOff bool          `toml:"masks_off" help:"Zero the masks, all shares but the first, getrandom and rdrand."`

	Model     power.Model    `toml:"model" enum:"weight,distance,collision" help:"Whether a value leaks its Hamming weight, the default, or its Hamming distance from the value that it replaces. collision is the ciphertext side channel instead: whether a store repeats its 16-byte block."`
	Sources   []power.Source `toml:"sources" enum:"registers,bus,addresses" help:"What leaks. The default is registers and bus, the data of loads and stores."`
	Noise     float64        `toml:"noise" min:"0" max:"100" help:"The standard deviation of Gaussian noise, in bits."`
	Integrate int            `toml:"integrate" min:"1" max:"128" help:"Make each sample the sum of this many, as a slow probe would."`
	First     int            `toml:"first_sample" min:"0" help:"Leave out the samples before this one."`
	Samples   int            `toml:"samples" min:"1" help:"Keep only this many samples."`
	Workers   int            `toml:"workers" min:"1" max:"1024" help:"How many cores to use. The default is all. The result does not depend on it."`
}

func (p *Power) check(s *Scenario) error {
	if p.Function == "" {
		return s.errorf("power", "power.function must name the function to trace")
	}
	if s.TVLA == nil && s.CPA == nil {
		return s.errorf("power", "nothing uses the power traces\nhint: add [tvla] or [cpa]")
	}
	for _, in := range p.Inputs {
		if err := in.Validate(); err != nil {
			return s.places.Blame("power.inputs."+in.Name, err)
		}
	}
	return nil
}

func (s *Scenario) needPower(key string) error {
	if s.Power == nil {
		return s.errorf(key, "[%s] needs a table [power], which names the function and its inputs", key)
	}
	return nil
}

func (p *Power) target(guest subject) power.Target {
	return power.Target{
		Guest: guest.Config, Start: p.Start, Function: p.Function, Prepare: p.Prepare, WarmUp: p.WarmUp, Inputs: p.Inputs, MasksOff: p.MasksOff,
	}
}

func (p *Power) leakage() power.Leakage {
	return power.Leakage{
		Model: cmp.Or(p.Model, power.Weight), Sources: p.Sources, Noise: p.Noise, Integrate: p.Integrate, First: p.First, Count: p.Samples,
	}
}

// CPA attacks a key through power traces.
type CPA struct {
	Traces     int              `toml:"traces" default:"1000" min:"10" max:"1000000000" help:"How many traces to take."`
	Known      string           `toml:"known" default:"plaintext" help:"The random input that the attacker knows."`
	Key        string           `toml:"key" default:"key" help:"The fixed input to recover."`
	Hypothesis power.Hypothesis `toml:"hypothesis" enum:"aes-sbox,aes-sbox-distance" help:"What leaks of a known byte XOR a key byte: the weight of the AES S-box's output, the default, or its distance from the input."`
	Bytes      int              `toml:"bytes" min:"1" max:"4096" help:"Attack only this many bytes of the key."`
	Order      int              `toml:"order" default:"1" min:"1" max:"2" help:"Order 2 attacks the centred products of pairs of samples."`
	Window     int              `toml:"window" default:"32" min:"1" max:"65536" help:"At order 2, how far apart the samples of a pair may be."`
	Control    bool             `toml:"control" default:"true" help:"Also attack another run's traces, which should fail."`
	ShowKey    bool             `toml:"show_key" help:"Put the best guess in the result."`
}

func (x *CPA) check(s *Scenario) error { return s.needPower("cpa") }

func (x *CPA) run(ctx context.Context, j *job, guest subject, into *results.Stage) (err error) {
	attack := power.CPA{
		Target: j.Power.target(guest), Leakage: j.Power.leakage(), Known: x.Known, Key: x.Key, Hypothesis: x.Hypothesis,
		Bytes: x.Bytes, Traces: x.Traces, Control: x.Control, ShowKey: x.ShowKey, Workers: j.Power.Workers,
		Progress: func(done, total int) { j.report(fmt.Sprintf("%d of %d traces", done, total)) },
	}
	if x.Order == 2 {
		attack.Window = x.Window
	}
	into.CPA, err = attack.Run(ctx)
	return err
}

func (*CPA) clean(*Scenario) Expect {
	return Expect{"cpa.recovered": "false", "cpa.timing_leak": "false"}
}
