package scenarios

import (
	"context"

	"keyhole/power"
	"keyhole/results"
)

// TVLA tests power traces for leakage.
type TVLA struct {
	Traces     int     `toml:"traces" default:"10000" min:"50" max:"1000000000" help:"The traces of each of the two independent sets. Half have the fixed input."`
	Order      int     `toml:"order" default:"1" min:"1" max:"3" help:"Test single samples up to this order."`
	Window     int     `toml:"window" min:"0" max:"65536" help:"Also test at the second order each pair of samples that are at most this far apart."`
	Threshold  float64 `toml:"threshold" default:"4.5" min:"1" max:"1000" help:"A leak passes this |t| in both sets."`
	Control    bool    `toml:"control" default:"true" help:"Repeat the test with the masks off, which should leak."`
	BothModels bool    `toml:"both_models" help:"Repeat the test under the other leakage model. Its metrics start with tvla.distance or tvla.weight."`
}

func (x *TVLA) check(s *Scenario) error { return s.needPower("tvla") }

func otherModel(m power.Model) power.Model {
	if m == power.Distance {
		return power.Weight
	}
	return power.Distance
}

func (x *TVLA) suite(j *job, guest subject) suite {
	test := power.TVLA{
		Target: j.Power.target(guest), Leakage: j.Power.leakage(), Traces: x.Traces, Order: x.Order, Window: x.Window,
		Threshold: x.Threshold, Control: x.Control, Workers: j.Power.Workers,
	}
	all := suite{{TVLA: test}}
	if x.BothModels {
		test.Leakage.Model = otherModel(test.Leakage.Model)
		all = append(all, suiteTest{TVLA: test, subject: string(test.Leakage.Model)})
	}
	return all
}

func (x *TVLA) run(ctx context.Context, j *job, guest subject, into *results.Stage) error {
	return x.mergeParts(ctx, j, guest, nil, into)
}

func (x *TVLA) runPart(ctx context.Context, j *job, guest subject, index, count int) ([]byte, error) {
	return x.suite(j, guest).runPart(ctx, j, index, count)
}

func (x *TVLA) mergeParts(ctx context.Context, j *job, guest subject, parts [][]byte, into *results.Stage) error {
	done, err := x.suite(j, guest).finish(ctx, j, parts)
	if err != nil {
		return err
	}
	if into.TVLA = done[0].TVLA; x.BothModels {
		into.TVLA.OtherModel = done[1].TVLA
	}
	return nil
}

func (x *TVLA) clean(s *Scenario) Expect {
	e := Expect{"tvla.leaks": "false", "tvla.inconclusive": "false"}
	if x.BothModels && s.Power != nil {
		prefix := "tvla." + string(otherModel(s.Power.Model))
		e[prefix+".leaks"], e[prefix+".inconclusive"] = "false", "false"
	}
	return e
}
