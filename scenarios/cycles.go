package scenarios

import (
	"cmp"
	"context"
	"slices"

	"keyhole/emu/linux"
	"keyhole/emu/sparc"
	"keyhole/emu/sparc/cycles"
	"keyhole/results"
)

// Cycles runs the guest on the model of a Leon3.
type Cycles struct {
	Functions []string     `toml:"functions" help:"Functions whose calls to time, with all that they call."`
	Board     cycles.Board `toml:"board" help:"The model's parameters. The default is iVault's board."`
}

func (x *Cycles) check(s *Scenario) error { return s.places.Blame("cycles.board", x.Board.Validate()) }

func (x *Cycles) run(ctx context.Context, j *job, guest subject, into *results.Stage) error {
	c, board := guest.Config, x.Board
	if arch, err := linux.Arch(c); err != nil {
		return err
	} else if arch != sparc.Arch {
		return j.errorf("cycles", "cycles are modelled for the Leon3, and the guest is for %s\nhint: compile it with guest.arch = \"sparc\"", arch.Name)
	}
	if isr := c.Machine.ISR; isr != nil {
		board.DecryptPerBlock, board.KeyLoad = cmp.Or(board.DecryptPerBlock, int(isr.LineCycles)), cmp.Or(board.KeyLoad, int(isr.KeyCycles))
	}
	if isr := c.Machine.ISR; isr != nil {
		board.DecryptPerBlock, board.KeyLoad = cmp.Or(board.DecryptPerBlock, int(isr.LineCycles)), cmp.Or(board.KeyLoad, int(isr.KeyCycles))
	}
	if j.Exec == nil {
		c.Stdout, c.Stderr = j.options.Stdout, j.options.Stderr
	}
	counter, err := cycles.New(board, x.Functions...)
	if err != nil {
		return err
	}
	counter.Attach(&c.Machine)
	c.Progress = func(executed uint64) { j.report(millions(executed)) }
	ran, err := linux.Run(ctx, c)
	if err != nil {
		return err
	}
	r := cyclesResult(counter)
	r.Status, r.Crash, r.Board = ran.Status, ran.Crash, board.Parameters()
	for _, name := range x.Functions {
		calls := counter.Calls(name)
		if calls.Count == 0 {
			return j.errorf("cycles.functions", "no call of %q returned\nhint: the function needs a symbol, and must not be inlined", name)
		}
		r.Calls = append(r.Calls, results.CycleCalls{Function: name, Count: calls.Count, Total: calls.In.Total(), Fewest: calls.Fewest, Most: calls.Most})
	}
	if j.defended() {
		r.Undefended = j.result.Cycles.Total
	}
	into.Cycles = r
	return nil
}

func cyclesResult(counter *cycles.Counter) *results.Cycles {
	total := counter.Total()
	r := &results.Cycles{Total: total.Total(), Instructions: total.Instructions(), ICacheMisses: total.ICacheMisses,
		DCacheMisses: total.DCacheMisses, Overflows: total.Overflows, Underflows: total.Underflows}
	for cause := range cycles.Causes {
		r.Causes = append(r.Causes, results.CycleShare{Name: cause.String(), Cycles: total.By[cause]})
	}
	functions := map[string]uint64{}
	for in, took := range counter.Instructions() {
		functions[cmp.Or(in.Place().Function, "(no symbol)")] += took.Total()
	}
	for name, n := range functions {
		r.Functions = append(r.Functions, results.CycleShare{Name: name, Cycles: n})
	}
	slices.SortFunc(r.Functions, func(a, b results.CycleShare) int {
		return cmp.Or(cmp.Compare(b.Cycles, a.Cycles), cmp.Compare(a.Name, b.Name))
	})
	return r
}

func (*Cycles) clean(*Scenario) Expect { return Expect{"cycles.status": "0"} }
