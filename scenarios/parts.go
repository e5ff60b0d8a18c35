package scenarios

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"keyhole/results"
)

// A campaign is an experiment whose work can be shared out among machines.
type campaign interface {
	// runPart returns the state of one share of the work. The index is from 0.
	runPart(ctx context.Context, j *job, guest subject, index, count int) ([]byte, error)
	// mergeParts does what run does, from every share in order.
	mergeParts(ctx context.Context, j *job, guest subject, parts [][]byte, into *results.Stage) error
}

// A Part is one share of a scenario's trace campaigns, by the name of the step.
type Part map[string][]byte

// Divisible reports whether RunPart has anything to share out.
func (s *Scenario) Divisible() bool { return len(partsOf[campaign](s)) > 0 }

// RunPart does one of count shares of the trace campaigns, and no other experiment. The index is
// from 0. Run, given all of them in Options.Parts, has the result that it has by itself.
func RunPart(ctx context.Context, s *Scenario, index, count int, o Options) (Part, error) {
	if err := s.checkSingle(); err != nil {
		return nil, err
	}
	if index < 0 || index >= count {
		return nil, fmt.Errorf("there is no part %d of %d", index, count)
	}
	part := Part{}
	j := &job{Scenario: s, options: o, result: s.newResult()}
	j.measure = func(ctx context.Context, m measurement, guest subject, _ *results.Stage) (err error) {
		if c, ok := m.(campaign); ok {
			part[j.progress.Name], err = c.runPart(ctx, j, guest, index, count)
		}
		return err
	}
	return part, j.runSteps(ctx)
}

// measureWhole runs an experiment, or merges its parts if they are at hand.
func (j *job) measureWhole(ctx context.Context, m measurement, guest subject, into *results.Stage) error {
	c, ok := m.(campaign)
	if !ok || len(j.options.Parts) == 0 {
		return m.run(ctx, j, guest, into)
	}
	var states [][]byte
	for _, part := range j.options.Parts {
		states = append(states, part[j.progress.Name])
	}
	if slices.ContainsFunc(states, func(state []byte) bool { return state == nil }) {
		return errors.New("a part lacks the step " + j.progress.Name)
	}
	return c.mergeParts(ctx, j, guest, states, into)
}
