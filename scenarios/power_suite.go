package scenarios

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"keyhole/power"
	"keyhole/results"
)

// A suite is the leakage tests of one experiment.
type suite []suiteTest

type suiteTest struct {
	power.TVLA
	subject, name string
	claim         results.Claim
}

// label joins the names that are not empty.
func label(separator string, names ...string) string {
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return name == "" }), separator)
}

// reporting passes a test's progress on, with its latest t against time.
func (t suiteTest) reporting(j *job) power.TVLA {
	var detail atomic.Value
	detail.Store("")
	report := func() {
		if p := j.progress; j.options.Progress != nil {
			p.Detail = label(", ", t.subject, t.name, detail.Load().(string))
			j.options.Progress(p)
		}
	}
	t.Progress = func(done, total int) {
		detail.Store(fmt.Sprintf("%d of %d traces", done, total))
		report()
	}
	t.Signals = j.options.Live
	t.Checkpoint = func(r *results.TVLA) {
		j.show(func(p *Progress) { p.TVLA = new(*r) })
		report()
	}
	return t.TVLA
}

func (s suite) runPart(ctx context.Context, j *job, index, count int) ([]byte, error) {
	var shards [][]byte
	for _, t := range s {
		var shard bytes.Buffer
		if err := t.reporting(j).Shard(ctx, index, count, &shard); err != nil {
			return nil, err
		}
		shards = append(shards, shard.Bytes())
	}
	var part bytes.Buffer
	err := gob.NewEncoder(&part).Encode(shards)
	return part.Bytes(), err
}

// finish runs the tests, or merges their parts if there are any.
func (s suite) finish(ctx context.Context, j *job, parts [][]byte) (done []results.SuiteTVLA, err error) {
	if j.options.ExportTraces && (len(parts) > 0 || j.options.Out == "") {
		return nil, errors.New("traces can only be exported from a whole run, into a folder\nhint: give --out DIR")
	}
	shards := make([][]io.Reader, len(s))
	for n, part := range parts {
		var each [][]byte
		if gob.NewDecoder(bytes.NewReader(part)).Decode(&each) != nil || len(each) != len(s) {
			return nil, fmt.Errorf("shard %d is damaged", n+1)
		}
		for i, shard := range each {
			shards[i] = append(shards[i], bytes.NewReader(shard))
		}
	}
	for i, t := range s {
		test, result := t.reporting(j), results.SuiteTVLA{Subject: t.subject, Name: t.name, Claim: t.claim}
		if j.options.ExportTraces {
			if test.Export, err = t.export(j); err != nil {
				return nil, err
			}
		}
		if len(parts) > 0 {
			result.TVLA, err = test.Merge(ctx, shards[i])
		} else {
			result.TVLA, err = test.Run(ctx)
		}
		if err != nil {
			return nil, err
		}
		done = append(done, result)
	}
	return done, nil
}

// export names the files after the test, unless it is the scenario's own. The spool goes when the job does.
func (t suiteTest) export(j *job) (*power.Export, error) {
	e, err := power.NewExport("")
	if err != nil {
		return nil, err
	}
	stage := ""
	if j.defended() {
		stage = "defended"
	}
	name := func(file string) string { return label("-", stage, t.subject, t.name, file) }
	j.keepFile(name("groups.npy"), e.WriteGroups)
	j.keepFile(name("t.npy"), e.WriteT)
	j.keepFile(name("samples.csv"), e.WriteSamples)
	j.keepFile(name("traces.npy"), func(w io.Writer) error {
		defer e.Close()
		return e.WriteTraces(w)
	})
	return e, nil
}
