package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keyhole/scenarios"
)

type runCommand struct {
	Scenarios    []string `arg:"" name:"scenario" help:"TOML files, or names from keyhole list."`
	Out          string   `short:"o" default:"out" placeholder:"DIR" help:"Write result.json, figures and defended programs here; for several scenarios, in a folder each. The default is out."`
	Set          []string `sep:"none" placeholder:"KEY=VALUE" help:"Change a setting, as in hardware.mode=counter. Repeatable."`
	Seed         *uint64  `placeholder:"N" help:"The same as --set seed=N."`
	Quick        bool     `help:"Apply the settings of the scenario's [quick] table."`
	Format       string   `enum:"text,json" default:"text" help:"What to print: ${enum}."`
	All          bool     `help:"Print every detail."`
	Print        bool     `help:"Print the scenario as TOML, with the changes, and do not run it."`
	ExportTraces bool     `help:"Also write a power experiment's traces, groups and t values as .npy files."`
	Quiet        bool     `short:"q" help:"Show no progress."`
}

func (*runCommand) Help() string {
	return "The exit status is 0 if all is as expected, 1 if an expectation failed, and 2 if a scenario could not be run. " +
		"A scenario with no expectations is expected not to leak."
}

func (c *runCommand) Run(ctx context.Context) error {
	var all []*scenarios.Scenario
	for _, name := range c.Scenarios {
		s, err := c.load(name)
		if err != nil {
			return err
		}
		all = append(all, s)
	}
	folders := c.folders(all)
	var worst exit
	for i, s := range all {
		if i > 0 && c.Format == "text" {
			fmt.Println()
		}
		asExpected, err := c.runOne(ctx, s, folders[i])
		switch {
		case err != nil && (ctx.Err() != nil || len(all) == 1):
			return err
		case err != nil: // the others still run
			complain(fmt.Errorf("%s: %w", s.Name, err))
			worst = exitFailed
		case !asExpected:
			worst = max(worst, exitFound)
		}
	}
	return worst
}

func (c *runCommand) load(name string) (*scenarios.Scenario, error) {
	s, err := scenarios.Load(name)
	if err != nil {
		return nil, err
	}
	if c.Quick {
		if s, err = s.With(s.Quick); err != nil {
			return nil, err
		}
	}
	for _, change := range c.Set {
		key, value, ok := strings.Cut(change, "=")
		if !ok {
			return nil, fmt.Errorf("--set needs KEY=VALUE, not %q", change)
		}
		if err := s.Set(key, value); err != nil {
			return nil, fmt.Errorf("--set: %w", err)
		}
	}
	if c.Seed != nil {
		s.Seed = *c.Seed
	}
	return s, s.Validate()
}

// folders gives each scenario a folder of its own, named after its argument.
func (c *runCommand) folders(all []*scenarios.Scenario) (folders []string) {
	if len(all) == 1 || c.Out == "" {
		return slices.Repeat([]string{c.Out}, len(all))
	}
	for _, arg := range c.Scenarios {
		base := filepath.Join(c.Out, cmp.Or(strings.Trim(strings.TrimSuffix(filepath.Base(arg), ".toml"), "."), "scenario"))
		folder := base
		for n := 2; slices.Contains(folders, folder); n++ {
			folder = fmt.Sprint(base, "-", n)
		}
		folders = append(folders, folder)
	}
	return folders
}

func (c *runCommand) runOne(ctx context.Context, s *scenarios.Scenario, folder string) (asExpected bool, err error) {
	if c.Print {
		_, err := os.Stdout.Write(s.TOML())
		return true, err
	}
	r, err := runScenario(ctx, s, scenarios.Options{Out: folder, ExportTraces: c.ExportTraces}, c.Quiet)
	if err != nil {
		return false, err
	}
	if c.Format == "json" {
		err = r.WriteJSON(os.Stdout)
	} else {
		err = r.WriteText(os.Stdout, c.All)
	}
	if folder != "" && !c.Quiet {
		printLines(os.Stderr, "\nwrote "+filepath.Join(folder, scenarios.ResultFile))
	}
	return r.AsExpected(), err
}
