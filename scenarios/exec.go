package scenarios

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"

	"keyhole/emu/linux"
	"keyhole/results"
)

// Exec runs the guest once.
type Exec struct {
	ShowOutput bool `toml:"show_output" help:"Put the start of the guest's output in the result, and not only its hash."`
	Native     bool `toml:"native" help:"Also run the guest on this machine's CPU, outside the sandbox, and compare the output."`
}

func (x *Exec) check(s *Scenario) error {
	if x.Native {
		return s.checkNative("exec.native")
	}
	return nil
}

func (x *Exec) run(ctx context.Context, j *job, guest subject, into *results.Stage) error {
	stdout := newRecorder(j.options.Stdout)
	c := guest.Config
	c.Stdout, c.Stderr = stdout, j.options.Stderr
	c.Progress = func(executed uint64) { j.report(millions(executed)) }
	ran, err := linux.Run(ctx, c)
	if err != nil {
		return err
	}
	e := &results.Exec{
		Status: ran.Status, Crash: ran.Crash, Instructions: ran.Executed, SecretBytes: ran.SecretBytes,
		OutputBytes: stdout.size, OutputSHA256: stdout.sum(),
	}
	if x.ShowOutput {
		e.Output = string(stdout.start)
	}
	sameAs := func(status int, sum string) *bool { return new(status == e.Status && sum == e.OutputSHA256) }
	if j.defended() {
		e.SameAsUndefended = sameAs(j.result.Exec.Status, j.result.Exec.OutputSHA256)
	}
	if x.Native {
		native := newRecorder(nil)
		status, err := guest.runNatively(ctx, native)
		if err != nil {
			return j.errorf("exec.native", "cannot run the guest natively: %w", err)
		}
		e.SameAsNative = sameAs(status, native.sum())
	}
	into.Exec = e
	return nil
}

func (x *Exec) clean(s *Scenario) Expect {
	want := Expect{"exec.status": "0"}
	if len(s.defences()) > 0 {
		want["exec.same_as_undefended"] = "true"
	}
	if x.Native {
		want["exec.same_as_native"] = "true"
	}
	return want
}

// A recorder keeps the hash, the size and the start of what passes through it.
type recorder struct {
	next  io.Writer
	hash  hash.Hash
	size  int64
	start []byte
}

const shownOutput = 1024

func newRecorder(next io.Writer) *recorder { return &recorder{next: next, hash: sha256.New()} }

func (r *recorder) Write(data []byte) (int, error) {
	r.hash.Write(data)
	r.size += int64(len(data))
	r.start = append(r.start, data[:min(len(data), shownOutput-len(r.start))]...)
	if r.next == nil {
		return len(data), nil
	}
	return r.next.Write(data)
}

func (r *recorder) sum() string { return fmt.Sprintf("%x", r.hash.Sum(nil)) }
