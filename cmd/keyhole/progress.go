package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"keyhole/results"
	"keyhole/scenarios"
)

// A terminal gets one line that changes, and a log a line now and then. Short runs get neither.
const (
	terminalInterval = 500 * time.Millisecond
	logInterval      = 10 * time.Second
)

// A meter shows progress on the standard error. What else goes there passes through it.
type meter struct {
	mu      sync.Mutex
	latest  scenarios.Progress
	showing bool
}

// runScenario runs s with keyhole's standard error, and with progress unless quiet.
func runScenario(ctx context.Context, s *scenarios.Scenario, o scenarios.Options, quiet bool) (*results.Result, error) {
	m := new(meter)
	o.Stderr = m
	if !quiet {
		o.Progress = m.update
		ticking, stop := context.WithCancel(ctx)
		var done sync.WaitGroup
		done.Go(func() { m.show(ticking, s.Name) })
		defer done.Wait()
		defer stop()
	}
	return scenarios.Run(ctx, s, o)
}

func (m *meter) update(p scenarios.Progress) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.latest = p
}

func (m *meter) Write(data []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.showing {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
		m.showing = false
	}
	return os.Stderr.Write(data)
}

func (m *meter) show(ctx context.Context, name string) {
	interval := logInterval
	if terminalWidth() > 0 {
		interval = terminalInterval
	}
	defer func() { _, _ = io.WriteString(m, "") }() // wipes the line
	for start := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
			m.draw(name, time.Since(start))
		}
	}
}

func (m *meter) draw(name string, elapsed time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.latest
	line := []rune(results.Printable(fmt.Sprintf("%s: %.0f s [%d/%d] %s %s", name, elapsed.Seconds(), p.Step, p.Steps, p.Name, p.Detail)))
	if width := terminalWidth(); width > 0 {
		fmt.Fprint(os.Stderr, "\r\x1b[K", string(line[:min(len(line), width-1)]))
		m.showing = true
	} else {
		fmt.Fprintln(os.Stderr, string(line))
	}
}

// terminalWidth is 0 unless the standard error is a terminal that can redraw a line.
func terminalWidth() int {
	size, err := unix.IoctlGetWinsize(unix.Stderr, unix.TIOCGWINSZ)
	if err != nil || os.Getenv("TERM") == "dumb" {
		return 0
	}
	return int(size.Col)
}
